name: Machine
description: Makes a GitHub runner ready to run clusters
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.15"
    # Locks and twins are left out, so that each night resolves and trains afresh.
    - uses: actions/cache@v6
      with:
        path: |
          ~/.cache/uv
          ~/.cache/windthrow/programs
        key: downloads-${{ runner.arch }}-${{ hashFiles('requirements.lock', 'scenarios/stacks/*', 'harness/windthrow/common/programs/*.py') }}
        restore-keys: downloads-${{ runner.arch }}-
    - name: Make room for the stacks and their images, by removing tools that GitHub's own runners come with
      if: runner.environment == 'github-hosted'
      run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      shell: bash
    - name: Allow user namespaces, which Ubuntu restricts
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
    - run: make setup
      shell: bash
