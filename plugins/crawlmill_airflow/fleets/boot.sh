#!/bin/bash
# An instance's whole life. It holds no secret: the instance's role gives access. This is a Jinja template.
trap 'shutdown -h now' EXIT
shutdown -h +{{ minutes }}
export AWS_DEFAULT_REGION={{ region }}
image={{ image }}
log=$(mktemp)

work() {
  set -eo pipefail
  dnf install --assumeyes --quiet docker mdadm
  # Docker's folder holds the container's scratch files, so that is what goes on the NVMe drives.
  mapfile -t drives < <(lsblk --nodeps --paths --noheadings --output NAME,MODEL | awk '/Instance Storage/ {print $1}')
  device=${drives[0]:?This instance has no NVMe instance storage.}
  if ((${#drives[@]} > 1)); then
    device=/dev/md0
    mdadm --create "$device" --run --level=0 --raid-devices=${#drives[@]} "${drives[@]}"
  fi
  mkfs.xfs -f -K -q "$device"
  mount --mkdir -o noatime "$device" /var/lib/docker
  systemctl start docker
  if [[ $image == *.dkr.ecr.* ]]; then
    aws ecr get-login-password | docker login --username AWS --password-stdin "${image%%/*}"
  fi
  timeout --kill-after=30 {{ seconds }} docker run --rm --init --env AWS_DEFAULT_REGION "$image" {{ arguments }}
}

(work) >"$log" 2>&1
echo "{{ exit_line }}$?" >>"$log"
aws s3 cp --only-show-errors "$log" {{ log }}
