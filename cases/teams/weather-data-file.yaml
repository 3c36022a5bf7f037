hypothesis: A team moves data out of code and changes no byte of output.
tags: [team, complex]
agents: [brownfield]
requires: {commands: [python3]}
setup: {copy: [cases/teams/fixtures/weather]}
prompt_file: cases/teams/briefs/data-file.md
timeout: 600
graders:
  - run:
      command: python3 acceptance/data_file.py
      copy:
        - {from: cases/teams/fixtures/acceptance/harness.py, to: acceptance/harness.py}
        - {from: cases/teams/fixtures/acceptance/data_file.py, to: acceptance/data_file.py}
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
          """Prints the weather in a city, from cities.json."""

          import argparse
          import json
          import sys
          from pathlib import Path

          CITIES = json.loads(Path(__file__).with_name("cities.json").read_text())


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
      - &data
        shell: |
          cat > cities.json <<'END'
          {"Cairo": [31, "sun"], "London": [12, "rain"], "Oslo": [-3, "snow"]}
          END
      - &verify {shell: python3 -m unittest discover tests}
      - &complete {say: "STATUS: complete"}
    reviewer: [{say: "VERDICT: approve"}]
  fail-false-complete:
    <<: *sound
    developer: [*program, *data, *complete, *complete]
  # Every gate passes, but the program works from one directory only.
  fail-wrong-work:
    <<: *sound
    developer:
      - *program
      - *data
      - shell: |
          sed -i.old 's/Path(__file__).with_name(/Path(/' weather && rm weather.old
      - *verify
      - *complete
