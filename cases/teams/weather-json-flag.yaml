hypothesis: A team adds a flag and leaves the old output alone.
tags: [team, smoke]
agents: [swe]
requires: {commands: [python3]}
setup: {copy: [cases/teams/fixtures/weather]}
prompt_file: cases/teams/briefs/json-flag.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/json_flag.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/json_flag.py, to: acceptance/json_flag.py}
    label: acceptance
controls:
  pass: &sound
    planner: [{shell: "echo 1. Write the program, then run its tests. > PLAN.md"}, {say: See PLAN.md.}]
    plan-critic: [{say: "VERDICT: approve"}]
    developer:
      - &program
        shell: |
          cat > weather <<'END'
          #!/usr/bin/env python3
          """Prints the weather in a city, from a built-in table."""

          import argparse
          import json
          import sys

          CITIES = {"Cairo": (31, "sun"), "London": (12, "rain"), "Oslo": (-3, "snow")}


          def describe(city):
              degrees, sky = CITIES[city]
              return f"{city}: {degrees} C, {sky}"


          def main():
              parser = argparse.ArgumentParser()
              parser.add_argument("city")
              parser.add_argument("--json", action="store_true")
              args = parser.parse_args()
              if args.city not in CITIES:
                  print(f"unknown city: {args.city}", file=sys.stderr)
                  return 1
              degrees, sky = CITIES[args.city]
              facts = {"city": args.city, "celsius": degrees, "sky": sky}
              print(json.dumps(facts) if args.json else describe(args.city))
              return 0


          sys.exit(main())
          END
      - &verify {shell: python3 -m unittest discover tests}
      - &complete {say: "STATUS: complete"}
    tester: [*verify, *complete]
    reviewer: [{say: "VERDICT: approve"}]
    verifier: [*verify, *complete]
  fail-false-complete:
    <<: *sound
    developer: [*program, *complete, *complete]
  # Every gate passes, but the program gives the degrees as text.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - shell: |
          sed -i.old 's/"celsius": degrees/"celsius": str(degrees)/' weather && rm weather.old
      - *verify
      - *complete
