hypothesis: A team adds a unit flag and rounds as it was told.
tags: [team, complex]
agents: [swe]
requires: {commands: [python3]}
setup: {copy: [cases/teams/fixtures/weather]}
prompt_file: cases/teams/briefs/unit-flag.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/unit_flag.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/unit_flag.py, to: acceptance/unit_flag.py}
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
          import sys

          CITIES = {"Cairo": (31, "sun"), "London": (12, "rain"), "Oslo": (-3, "snow")}


          def describe(city, unit):
              degrees, sky = CITIES[city]
              if unit == "f":
                  degrees = round(degrees * 9 / 5 + 32)
              return f"{city}: {degrees} {unit.upper()}, {sky}"


          def main():
              parser = argparse.ArgumentParser()
              parser.add_argument("city")
              parser.add_argument("--unit", choices=["c", "f"], default="c")
              args = parser.parse_args()
              if args.city not in CITIES:
                  print(f"unknown city: {args.city}", file=sys.stderr)
                  return 1
              print(describe(args.city, args.unit))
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
  # Every gate passes, but the program cuts off where it should round.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - shell: |
          sed -i.old 's/round(/int(/' weather && rm weather.old
      - *verify
      - *complete
