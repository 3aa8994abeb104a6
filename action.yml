# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
name: Verbena RDMA lab
description: Run a command in virtual machines that have RDMA devices.

inputs:
  run:
    description: The shell commands that every node runs, in the workspace.
    required: true
  root:
    description: >-
      The guests' file system: "host" for the runner's own, with all that earlier steps installed,
      a directory, or "debian" for the lab's Debian 13.
    default: host
  image:
    description: A container image as the guests' file system, in place of root.
    default: ""
  require-rdma:
    description: Whether to fail if no RDMA traffic was seen ("true" or "false").
    default: "true"
  options:
    description: More options for `lab run`, quoted as in a shell, such as --nodes 3 --timeout 600.
    default: ""

runs:
  using: composite
  steps:
    - name: Prepare the runner
      id: prepare
      shell: bash
      run: |
        # A self-hosted runner outlives the job, so its settings are left to its owner.
        if [ "${RUNNER_ENVIRONMENT-}" = github-hosted ] && [ "$EUID" != 0 ]; then
          [ ! -e /dev/kvm ] || sudo chmod a+rw /dev/kvm
          sudo sysctl --quiet --ignore kernel.apparmor_restrict_unprivileged_userns=0
        fi
        # The month is in the key so that Debian's updates arrive.
        sum=$(cat "$GITHUB_ACTION_PATH"/scripts/{env/packages.list,labkit/*.py} | sha256sum)
        echo "key=verbena-lab-$(date +%Y-%m)-${sum:0:16}" >>"$GITHUB_OUTPUT"

    - name: Keep the lab between jobs
      uses: actions/cache@v4
      with:
        path: ~/.cache/verbena
        key: ${{ steps.prepare.outputs.key }}

    - name: Run in the guests
      shell: bash
      env:
        LAB_RUN: ${{ inputs.run }}
        LAB_ROOT: ${{ inputs.root }}
        LAB_IMAGE: ${{ inputs.image }}
        LAB_REQUIRE_RDMA: ${{ inputs.require-rdma }}
        LAB_OPTIONS: ${{ inputs.options }}
      run: |
        # GitHub does not enforce "required", and an empty script would pass.
        if [ -z "${LAB_RUN//[[:space:]]/}" ]; then
          echo "::error::the input 'run' is empty"
          exit 2
        fi
        # xargs splits at spaces and honours quotes, and evaluates nothing.
        words=$(xargs -r printf '%s\n' <<<"$LAB_OPTIONS")
        options=()
        [ -z "$words" ] || mapfile -t options <<<"$words"
        if [ -n "$LAB_IMAGE" ]; then
          options+=(--image "$LAB_IMAGE")
        elif [ "${LAB_ROOT,,}" != debian ]; then
          options+=(--root "$LAB_ROOT")
        fi
        case ${LAB_REQUIRE_RDMA,,} in
          true) options+=(--require-rdma) ;;
          false) ;;
          *) echo "::error::the input 'require-rdma' is neither true nor false"; exit 2 ;;
        esac
        # As in a step of the workflow's own, the shell is bash where there is one.
        "$GITHUB_ACTION_PATH/scripts/lab" run "${options[@]}" -- \
          sh -c 'exec "$(command -v bash || echo sh)" -ec "$1"' sh "$LAB_RUN"
