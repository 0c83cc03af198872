name: Release

# To release: set the version in manifest.json, pyproject.toml and the changelog, and commit what
# scripts/fixture stores. Run MAGPIE_INSTALL=1 scripts/test tests/release, and push the tag.
# The release is made here, last, so that HACS never sees one that lacks its zip.
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  release:
    needs: tests
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test runs the previous release.
          fetch-depth: 0
      - name: Check that the tag is the manifest's version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version custom_components/magpie/manifest.json)"
      - name: Try each way to install
        run: scripts/test tests/release
        env:
          MAGPIE_INSTALL: "1"
      - run: scripts/package
      - name: Publish, with this version's part of the changelog
        run: |
          awk '/^## /{ n++; next } n == 1' CHANGELOG.md > notes.md
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file notes.md
        env:
          GH_TOKEN: ${{ github.token }}
