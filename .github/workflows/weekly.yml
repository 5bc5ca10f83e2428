name: weekly
on:
  schedule:
    - cron: 47 6 * * 6
  workflow_dispatch:
permissions:
  contents: read
concurrency: weekly
jobs:
  # Together they could pass the six hours that a job may take.
  weekly:
    strategy:
      fail-fast: false
      matrix:
        part: [unit, e2e]
    uses: ./.github/workflows/recipe.yml
    with:
      recipe: weekly ${{ matrix.part }}
      minutes: 360
