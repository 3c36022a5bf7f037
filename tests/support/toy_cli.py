"""A tiny CLI with many releases, which talks to a model and prints as Claude Code does."""

import json

PACKAGE = "toy"
_PROGRAM = """#!/usr/bin/env node
const fs = require('fs'), release = RELEASE;
if (release.crashes) process.exit(9);
if (process.argv.includes('--version')) return console.log(release.version);
const notes = release.reads.filter(fs.existsSync).map(file => fs.readFileSync(file)).join('');
const body = prompt => JSON.stringify({
  model: release.model,
  system: `Toy ${release.version} in ${process.cwd()}.\\nIt is ${new Date().toISOString()}.`,
  tools: release.tools.map(name => ({name, description: name, input_schema: {type: 'object'}})),
  messages: [{role: 'user', content: notes + prompt}],
});
const print = event => console.log(JSON.stringify({session_id: 's', ...event}));
const url = process.env.ANTHROPIC_BASE_URL + '/v1/messages';
const answer = prompt => require('http').request(url, {method: 'POST'}, reply => {
  let text = '';
  reply.on('data', chunk => text += chunk).on('end', () => {
    const message = JSON.parse(text), result = message.content[0].text;
    print({type: 'assistant', message});
    print({type: 'result', subtype: 'success', result, usage: message.usage});
  });
}).end(body(prompt));
// The audit keeps the input open, and sends a line for each message.
if (!process.argv.includes('--input-format')) answer(fs.readFileSync(0));
else require('readline').createInterface({input: process.stdin}).on('line', answer);
"""


def program(version, *, reads=(), crashes=False, **more):
    """`reads` are the instruction files that the release sends to the model."""
    release = {"version": version, "reads": reads, "crashes": crashes}
    release |= {"model": "small", "tools": ["Bash"], **more}
    return _PROGRAM.replace("RELEASE", json.dumps(release))


def publish(registry, version, *, name=PACKAGE, broken=False, **keys):
    registry.publish(name, version, program(version, **keys), broken=broken, bin={"claude": "cli"})


def reading_probe(project, name, file, **keys):
    project.case(
        name,
        setup={"files": {file: f"MARKER-{file}\n"}},
        script=[{"say": "Hi."}],
        graders=[{"request_contains": f"MARKER-{file}"}],
        **keys,
    )
