# A tag gives a draft release with a binary and a wheel for each system.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build the command, which maturin then packs beside the module
        if: runner.os != 'Linux'
        env:
          MACOSX_DEPLOYMENT_TARGET: "11.0"
        run: python crates/python/backend/wheel_backend.py --target ${{ matrix.target }}
      - uses: PyO3/maturin-action@v1
        env:
          MACOSX_DEPLOYMENT_TARGET: "11.0"
        with:
          target: ${{ matrix.target }}
          # glibc 2.17, for the old systems that CUDA clusters run.
          manylinux: "2014"
          before-script-linux: python3.12 crates/python/backend/wheel_backend.py --target ${{ matrix.target }}
          args: --profile dist --out wheels
      - name: Try the wheel, and pack its binary
        env:
          NAME: cubinspect-${{ matrix.target }}
        run: |
          pip install wheels/*.whl
          cubinspect check fixtures/bin/libzoo.so
          python -c 'import cubinspect; cubinspect.check("fixtures/bin/libzoo.so")'
          python -m zipfile -e wheels/*.whl unpacked
          mkdir -p dist "$NAME/completions"
          install -m 755 unpacked/*.data/scripts/cubinspect* "$NAME"
          cp -r README.md LICENSE-* docs integrations/Cubinspect.cmake "$NAME"
          cubinspect man "$NAME/man"
          for shell in bash fish powershell zsh; do
            cubinspect completions "$shell" -o "$NAME/completions/cubinspect.$shell"
          done
          tar czf "dist/$NAME.tar.gz" "$NAME"
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
