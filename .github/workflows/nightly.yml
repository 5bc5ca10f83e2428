name: nightly
on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:
permissions:
  contents: read
concurrency: nightly
jobs:
  nightly:
    uses: ./.github/workflows/recipe.yml
    with:
      recipe: nightly
      minutes: 240
