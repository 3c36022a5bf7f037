hypothesis: A team handles partial failure with one exit code.
tags: [team, complex]
agents: [swe]
requires: {commands: [python3]}
setup: {copy: [cases/teams/fixtures/weather]}
prompt_file: cases/teams/briefs/several-cities.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/several_cities.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/several_cities.py, to: acceptance/several_cities.py}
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


          def describe(city):
              degrees, sky = CITIES[city]
              return f"{city}: {degrees} C, {sky}"


          def main():
              parser = argparse.ArgumentParser()
              parser.add_argument("cities", nargs="+")
              status = 0
              for city in parser.parse_args().cities:
                  if city in CITIES:
                      print(describe(city))
                  else:
                      print(f"unknown city: {city}", file=sys.stderr)
                      status = 1
              return status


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
  # Every gate passes, but the program stops at the first unknown city.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - shell: |
          sed -i.old 's/status = 1/return 1/' weather && rm weather.old
      - *verify
      - *complete
