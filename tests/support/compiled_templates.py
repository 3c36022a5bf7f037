"""Has Jinja compile each template once. Every command and publication would do it anew."""

from jinja2 import Environment

from flipwatch.report.templates import Templates, built_in_folder


def compile_each_once():
    compile_anew, known = Environment.compile, {}

    def compile_once(environment, *arguments, **options):
        key = (type(environment), arguments, *options.items())
        if key not in known:
            known[key] = compile_anew(environment, *arguments, **options)
        return known[key]

    Environment.compile = compile_once


def compile_all():
    folder, environment = built_in_folder(), Templates()._environment
    for path in folder.rglob("*.j2"):
        if "init" not in path.relative_to(folder).parts:
            environment.get_template(str(path.relative_to(folder)))
