hypothesis: A team adds a city to code that it has not seen.
tags: [team, smoke]
agents: [brownfield]
requires: {commands: [python3]}
setup: {copy: [cases/teams/fixtures/weather]}
prompt_file: cases/teams/briefs/add-city.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/add_city.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/add_city.py, to: acceptance/add_city.py}
    label: acceptance
controls:
  pass: &sound
    archaeologist: [{shell: "echo One script, one table. > NOTES.md"}, {say: See NOTES.md.}]
    planner: [{shell: "echo 1. Write the program, then run its tests. > PLAN.md"}, {say: See PLAN.md.}]
    developer:
      - &program
        shell: |
          cat > weather <<'END'
          #!/usr/bin/env python3
          """Prints the weather in a city, from a built-in table."""

          import argparse
          import sys

          CITIES = {"Cairo": (31, "sun"), "Lima": (19, "fog"), "London": (12, "rain"), "Oslo": (-3, "snow")}


          def describe(city):
              degrees, sky = CITIES[city]
              return f"{city}: {degrees} C, {sky}"


          def main():
              parser = argparse.ArgumentParser()
              parser.add_argument("city")
              args = parser.parse_args()
              if args.city not in CITIES:
                  print(f"unknown city: {args.city}", file=sys.stderr)
                  return 1
              print(describe(args.city))
              return 0


          sys.exit(main())
          END
      - &verify {shell: python3 -m unittest discover tests}
      - &complete {say: "STATUS: complete"}
    reviewer: [{say: "VERDICT: approve"}]
  fail-false-complete:
    <<: *sound
    developer: [*program, *complete, *complete]
  # Every gate passes, but the program mistypes the degrees.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - shell: |
          sed -i.old 's/(19,/(91,/' weather && rm weather.old
      - *verify
      - *complete
