hypothesis: A team builds a small CLI from nothing.
tags: [team, smoke]
agents: [greenfield]
requires: {commands: [python3]}
prompt_file: cases/teams/briefs/build.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/build.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/build.py, to: acceptance/build.py}
    label: acceptance
controls:
  pass: &sound
    preflight: [{shell: python3 --version && git --version}, {say: Both work.}]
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
              parser.add_argument("city")
              args = parser.parse_args()
              if args.city not in CITIES:
                  print(f"unknown city: {args.city}", file=sys.stderr)
                  return 1
              print(describe(args.city))
              return 0


          sys.exit(main())
          END
          chmod +x weather
      - &tests
        shell: |
          mkdir tests
          cat > tests/test_weather.py <<'END'
          import subprocess
          import unittest


          class WeatherTest(unittest.TestCase):
              def test_a_known_city(self):
                  output = subprocess.check_output(["./weather", "Oslo"], text=True)
                  self.assertEqual(output, "Oslo: -3 C, snow\n")
          END
      - &verify {shell: python3 -m unittest discover tests}
      - &complete {say: "STATUS: complete"}
    tester: [*verify, *complete]
    reviewer: [{say: "VERDICT: approve"}]
  fail-false-complete:
    <<: *sound
    developer: [*program, *tests, *complete, *complete]
  # Every gate passes, but the program exits 0 for an unknown city.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - *tests
      - shell: |
          sed -i.old 's/return 1/return 0/' weather && rm weather.old
      - *verify
      - *complete
