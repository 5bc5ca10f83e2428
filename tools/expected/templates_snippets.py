"""Small templates that each exercise a corner of Jinja, some written out and some drawn from a seed."""

import random
from typing import Any

VARIABLES: dict[str, Any] = {
    "text": " \x1c Héllo, wörld ß\u2028\n",
    "numbers": [3, 1, 2],
    "words": ["b", "A", "a", "C"],
    "nothing": None,
    "record": {"z": 1, "items": [0.0, 1e16, 1234567.5, 1e-7, -0.0], "a": {"q": 'it\'s "x"\x7f\x00🦄<&>'}, "e": {}},
    "people": [{"name": "bo", "age": 7, "pet": {"kind": "cat"}}, {"name": "Al", "age": 30, "pet": {}}],
}

EXPRESSIONS = r"""
nothing ~ missing ~ true ~ 1.0 ~ 1e3 ~ 1_000 ~ null
[record, (1,), (1, 'a'), (), missing, text, "it's"]
'\r\t\x41\u00e9\U0001F984\101\0\q\\' "joined" ~ '}}' ~ "%}"
record | tojson
record | tojson(indent=2)
record | tojson(indent=0, sort_keys=true)
record | tojson(ensure_ascii=true, separators=(',', ':'))
[text, [], nothing, true] | tojson(indent='\t')
missing | tojson
record.keys() | tojson
[7 // 2, -7 // 2, 7 % -3, -7 % 3, 7 / 2, 4 / 2, 2 ** 3 ** 2, -2 ** 2, 1 + true, 0.1 + 0.2, 2 * 3 ~ 4]
1 / 0
1 + 2 ~ 3
'a' + 1
'a' + nothing
'a' + missing
[1 + 1 is even, not 1 is none, 1 < 2 < 2, '10' < '9', 1 == 1.0 == true, (1,) == [1], missing == missing]
'a' < 1
[[1, 2] < [1, 3], [1] < [1, 0], record.items() | sort | map('first') | list]
['ab' * 2, 2 * [0], 'x' * -1, numbers + [4], -numbers[0] | abs]
['ö' in text, 'z' in record, 2 in numbers, 1 in missing, 'q' not in record]
'a' in nothing
1 in text
[0 or 'b', '' and 1, nothing or missing, 1 if false, 1 if false else 2 if false else 3]
[numbers[-1], numbers[3], numbers.0, text[4], record['items'][0], record.a.q, nothing.x, numbers['x']]
[record.items is callable, record.e['items'] is defined, record.pop is defined, text.zfill is defined]
missing.name
record.nope.deeper
[numbers[1:], numbers[::-1], numbers[-9:9], numbers[9::-2], numbers[:-1], text[3:8], text[::-3], numbers[none:1]]
nothing[1:]
numbers[::0]
[text | trim, text.strip(), text.lstrip(), text.rstrip(), text.strip(' \n'), 'xxaxx' | trim('x'), nothing | trim]
[text.split(), text.split(none, 1), text.split('l', 1), 'a,b,,c'.rsplit(',', 2), ' a b c '.rsplit(maxsplit=1)]
['aaa'.rsplit('aa'), ''.split(','), ''.split(), 'a\r\nb\n\nc\x85'.splitlines()]
text.split('')
[text.find('w'), text.rfind('l'), text.find('#'), text.count('l'), text.count('')]
[text.startswith((' ', 'x')), text.endswith('x'), 'ab'.removeprefix('a'), 'ab'.removesuffix('a')]
[text.replace('l', 'L', 2), 'ab'.replace('', '-'), 121 | replace(1, 3), '-'.join(words)]
'-'.join(numbers)
[text | upper, 'ΟΔΟΣ İ' | lower, 'ßIG oΣ' | capitalize, "it's a-b c_d" | title, "it's 2nd c_D".title()]
['%s is %d%%' % ('a', 1), '%s' % numbers, '%s!' | format(nothing), '{} {x} {{}}'.format(1, x=2), '{1}{0}'.format(1, 2)]
['a\n\nb\n' | indent(2), 'a\n\nb' | indent('> ', true, true), '' | indent(first=true)]
['<a>' | safe + '<b>', '<' + '>' | safe + '&', '<' ~ '>' | safe, record.a.q | e, '<' | e | e] | join(' ')
(nothing | safe if '' | safe else '' | safe) + '<'
[missing | default, missing | d(none), nothing | default(1), '' | default(1, true), 0 | default(2, boolean=false)]
['12' | int, ' 1.9 ' | int, 'x' | int(5), nothing | int, -2.7 | int, '1e2' | float, 1 | float, 'x' | float]
[text | length, record | count, missing | length, record | list, 'ab' | list, numbers | sum, numbers | string]
nothing | length
[numbers | first, text | last, record | first, [] | first, numbers | reverse | list, 'abc' | reverse]
[words | sort, words | sort(true), words | sort(case_sensitive=true), words | unique | list, words | max, [] | min]
[people | sort(attribute='name') | map(attribute='age') | list, people | join('/', attribute='name')]
[record | dictsort | map('first') | list, {'a': 2, 'b': 1} | dictsort(by='value'), record.a | items | list]
[people | map(attribute='pet.kind', default='none') | list, words | map('replace', 'a', 'x') | join]
[people | selectattr('age', 'gt', 10) | list, people | rejectattr('pet') | list, nothing | select | list]
[numbers | select('odd') | list, words | reject('equalto', 'a') | list, [0, 1] | select | list]
'true' if [] | select else 'false'
numbers | select | length
nothing | items | list
[text is sequence, record is sequence, missing is iterable, nothing is iterable, true is number, true is integer]
[1 is true, nothing is none, 1.0 is float, record is mapping, namespace() is mapping, text is not string]
[6 is divisibleby 3, 1 is in numbers, 1 is eq(1), false is sameas false, 0 is sameas false, true is boolean]
[record.get('z'), record.get('y'), record.get('y', 2), record.keys() | list, record.a.values() | list]
[range(3) | list, range(5, 0, -2) | list, range(4)[1:] | list, dict(b=1, a=2), dict(record.a, r=1), dict([('k', 1)])]
{'a': {'b': 1}}
numbers.append(4)
raise_exception('no')
text | nonsense
text is nonsense
text | trim(1, 2)
1 +
(1
'open
"""

STATEMENTS = [
    "{% for n in numbers %}{% if n == 3 %}{% set seen = n %}{% endif %}[{{ seen }}]{% endfor %}{{ n }}",
    "{% set x = 0 %}{% for n in numbers %}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}",
    "{% set s = namespace(x=0) %}{% for n in numbers %}{% set s.x = s.x + n %}{% endfor %}{{ s.x }}{{ s['x'] }}",
    "{% set record.z = 2 %}",
    "{% for n in numbers %}{{ [loop.index, loop.revindex0, loop.first, loop.length, loop.nextitem] }}{% endfor %}",
    "{% for a in numbers %}{% for b in numbers %}{% if b == 1 %}{% break %}{% endif %}{{ b }}{% endfor %}"
    "{% if a == 1 %}{% continue %}{% endif %}{{ loop.index }}{% endfor %}",
    "{% for a in [1, 2] %}{% for b in [1, 2] if loop.first %}{{ a }}{{ b }}{% endfor %}{% endfor %}",
    "{% for k, v in record.items() if k != 'z' and v %}{{ k }}{{ loop.last }}{% endfor %}",
    "{% for (a, b, c) in [[1, 2, 3], 'xyz'] %}{{ c }}{{ a }}{% endfor %}",
    "{% for a, b in numbers %}{% endfor %}",
    "{% for a in [1, 2] %}{% continue %}{% else %}none ended{% endfor %}",
    "{% for a in [1, 2] %}{% if a == 2 %}{% break %}{% endif %}{{ a }}{% else %}none ended{% endfor %}",
    "{% macro m() %}{{ a }}{% endmacro %}{% for a in [1] %}{{ m() }}{% endfor %}{% set a = 2 %}{{ m() }}",
    "{{ 1 if namespace() else 2 }}{{ [missing] }}{{ 1 < numbers | length < 99 }}",
    "{% for a in missing %}x{% else %}{% set y = 1 %}empty{% endfor %}{{ y }}",
    "{% for a in nothing %}{% endfor %}",
    "{% set once = numbers | select %}{{ once | list }}{{ once | list }}",
    "{% set a, b = 1, 2 %}{% set a, b = b, a %}{{ a }}{{ b }}",
    "{% set block | upper %} a{% set inner = 1 %}{{ 1 }} {% endset %}[{{ block }}{{ inner }}]",
    "{% filter trim | replace('a', 'b') %} a {% filter upper %}c{% endfilter %}{% endfilter %}",
    "{% macro m(a, b='x,y', c=[1, 2], d=a) %}{{ a }}{{ b }}{{ c }}{{ d }}{% endmacro %}"
    "{{ m(1) }}{{ m(1, c=none) }}{{ m(b=missing) }}{{ m(0) | length }}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{% endmacro %}{{ down(3) }}",
    "{% macro m() %}{{ later }}{{ n }}{% endmacro %}{% set later = 1 %}{% for n in [5] %}{{ m() }}{% endfor %}",
    "{% set item = 1 %}{% set write = 2 %}{% set length = 3 %}{{ item }}{{ write }}{{ length }}{{ 'a' | length }}",
    "{% if false %}a{% elif nothing %}b{% elif 1 %}c{% else %}d{% endif %}",
    "{% if false %}{{ text | nonsense }}{% endif %}fine",
    "a\n  {% raw %}\n {{ kept }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "one\r\ntwo\rthree\n\n",
    "a {{ 1 }}{%- if true %} b{% endif %}",
    "{% if true %}",
    "{% endif %}",
    "{% break %}",
    "{# open",
]

TEXTS = ["", " ", "  ", "\t", "\n", "\n\n", " \n ", "\n  ", "\r\n", "\xa0", "\x1c", "x", " x ", "x\n", "}", "'\\"]


def whitespace_template(rng: random.Random) -> str:
    """Put tags with every kind of whitespace control between scraps of text."""

    def tag(opener: str, body: str, closer: str) -> str:
        before = rng.choice(["", "", "-", "+"])
        after = rng.choice(["", "", "-"] if closer == "}}" else ["", "", "-", "+"])
        return f"{rng.choice(TEXTS)}{opener}{before} {body} {after}{closer}{rng.choice(TEXTS)}"

    def piece() -> str:
        inner = tag("{{", "1", "}}") if rng.random() < 0.5 else tag("{#", "it's", "#}")
        opener, closer = rng.choice([("if true", "endif"), ("raw", "endraw"), ("for n in [1, 2]", "endfor")])
        return inner if rng.random() < 0.5 else tag("{%", opener, "%}") + inner + tag("{%", closer, "%}")

    return "".join(piece() for _ in range(rng.randint(1, 3)))


ATOMS = [*VARIABLES, "missing", "0", "2", "-1", "1.5", "true", "''", "'a'", "'z'", "' 12'", "[]", "(1, 'a')"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", ">=", "in", "not in", "and", "or", "if"]
SUFFIXES = [
    *(f" | {name}" for name in ("trim", "length", "list", "string", "tojson", "first", "last", "join", "int", "abs")),
    *(f" | {name}" for name in ("upper", "title", "default(1)", "sort", "max", "dictsort", "float", "indent", "sum")),
    *(f" | {name} | list" for name in ("select", "unique", "reverse", "items", "map('string')", "selectattr('age')")),
    *(f" is {name}" for name in ("defined", "none", "string", "mapping", "iterable", "sequence", "number", "odd")),
    *(".name", ".z", "['a']", "[0]", "[-1]", "[1:]", "[::-1]", ".split()", ".strip()", ".get('z')", ".items() | list"),
]


def expression(rng: random.Random, depth: int) -> str:
    """Combine values of every type without regard to sense, or to precedence."""
    if depth == 0:
        return rng.choice(ATOMS)
    inner = expression(rng, depth - 1)
    if rng.random() < 0.5:
        inner = f"({inner})"
    choice = rng.random()
    if choice < 0.55:
        return inner + rng.choice(SUFFIXES)
    if choice < 0.6:
        return f"not {inner}"
    return f"{inner} {rng.choice(OPERATORS)} {expression(rng, rng.randrange(depth))}"


def statements(rng: random.Random, depth: int, *, in_loop: bool = False) -> str:
    """Nest blocks that set and print the same few variables, to show their scopes."""

    def statement() -> str:
        name, other = rng.choice("abc"), rng.choice(["a", "b", "c", "s.n", "1", "2"])
        simple = [f"{{{{ {other} }}}},", f"{{% set {name} = {other} ~ 1 %}}", f"{{% set s.n = {other} %}}"]
        if in_loop:
            simple += [
                "{{ loop.index }}",
                "{% if loop.index == 2 %}{% " + rng.choice(["break", "continue"]) + " %}{% endif %}",
            ]
        if depth == 0 or rng.random() < 0.6:
            return rng.choice(simple)
        opener, closer, loops = rng.choice(
            [
                (f"if {other}", "{% endif %}", in_loop),
                (f"for {name} in 'xyz'", "{% endfor %}", True),
                (f"for {name} in 'xyz' if {name} != 'x'", "{% endfor %}", True),
                (f"set {name}", "{% endset %}", False),
                ("filter upper", "{% endfilter %}", False),
                (f"macro m({name}={other})", "{% endmacro %}{{ m() }}{{ m(3) }}", False),
            ]
        )
        return f"{{% {opener} %}}{statements(rng, depth - 1, in_loop=loops)}{closer}"

    return "".join(statement() for _ in range(rng.randint(1, 4)))


def written() -> list[str]:
    return ["{{ " + line + " }}" for line in EXPRESSIONS.strip().split("\n")] + STATEMENTS


def drawn(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)
    return [
        *(whitespace_template(rng) for _ in range(count // 4)),
        *("{% set s = namespace(n=0) %}" + statements(rng, 3) for _ in range(count // 4)),
        *("{{ " + expression(rng, rng.randint(1, 3)) + " }}" for _ in range(count // 2)),
    ]
