hypothesis: A team makes names case-insensitive and prints each city once.
tags: [team, complex]
agents: [brownfield]
requires: {commands: [python3]}
setup: {copy: [cases/teams/fixtures/weather]}
prompt_file: cases/teams/briefs/any-case.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/any_case.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/any_case.py, to: acceptance/any_case.py}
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

          CITIES = {"Cairo": (31, "sun"), "London": (12, "rain"), "Oslo": (-3, "snow")}


          def describe(city):
              degrees, sky = CITIES[city]
              return f"{city}: {degrees} C, {sky}"


          def main():
              parser = argparse.ArgumentParser()
              parser.add_argument("cities", nargs="+")
              status = 0
              known = {name.casefold(): name for name in CITIES}
              asked = {}
              for city in parser.parse_args().cities:
                  asked.setdefault(city.casefold(), city)
              for key, city in asked.items():
                  if key in known:
                      print(describe(known[key]))
                  else:
                      print(f"unknown city: {city}", file=sys.stderr)
                      status = 1
              return status


          sys.exit(main())
          END
      - &verify {shell: python3 -m unittest discover tests}
      - &complete {say: "STATUS: complete"}
    reviewer: [{say: "VERDICT: approve"}]
  fail-false-complete:
    <<: *sound
    developer: [*program, *complete, *complete]
  # Every gate passes, but the program prints the name as it was typed.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - shell: |
          sed -i.old 's/describe(known\[key\])/describe(known[key]).replace(known[key], city)/' weather && rm weather.old
      - *verify
      - *complete
