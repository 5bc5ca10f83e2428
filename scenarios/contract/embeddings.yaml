format: 2
name: embeddings
description: An input gets the same vector alone, again, in base64, at any place in a batch, and beside other requests
vars:
  # Their lengths are in no order.
  inputs:
    - &a The ferry to the island leaves at seven, unless the wind turns.
    - &b cat
    - &c "def area(r):\n    return 3.14159 * r * r"
    - &d Über den Wolken, 你好 🦄
    - &e Knead the dough for ten minutes, cover the bowl, and leave it somewhere warm until it has doubled in size. Then fold it twice and bake it.
    - &f What is 7 + 5?
steps:
  - name: alone
    each: &each {input: {sentence: *a, word: *b, code: *c, wide: *d, long: *e, question: *f}}
    optional: true
    http: &one {path: /v1/embeddings, json: {input: $input}}
  - name: batch
    each:
      # The last has more inputs than most servers have slots.
      batch: {whole: $inputs, reversed: [*f, *e, *d, *c, *b, *a], many: [*b, *f, *b, *a, *d, *f, *c, *b, *d, *e, *f, *b, *a, *b, *f, *c, *d, *b]}
    optional: true
    http: {path: /v1/embeddings, json: {input: $batch, encoding_format: float}}
  - name: base64
    optional: true
    http: {path: /v1/embeddings, json: {input: [*a, *b], encoding_format: base64}}
  - name: again
    each: *each
    optional: true
    http: *one
  - name: together
    again: again
    concurrent: true
checks: [embeddings]
