#!/bin/bash
# `gofish bench` on a SLURM cluster. From a folder that every node sees:
#
#     sbatch slurm.sh full --algorithm mine.py:train --minutes 50
#
#SBATCH --nodes=2 --ntasks-per-node=1 --cpus-per-task=16 --time=01:00:00
set -eu

# Dask runs any code that reaches its ports. So they admit only holders of this job's own key, and
# its web pages stay on the loopback.
keys=$(mktemp -d "$PWD/.dask-keys-XXXXXX")
trap 'rm -r "$keys"' EXIT  # SLURM then ends the scheduler and the workers
openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=gofish \
    -keyout "$keys/key.pem" -out "$keys/cert.pem" 2>/dev/null
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$keys/cert.pem"
for role in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$keys/cert.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$keys/key.pem"
done
private=(--protocol tls --dashboard-address 127.0.0.1:0 --no-dashboard)

dask scheduler --host "$(hostname)" --port 0 --scheduler-file "$keys/about.json" "${private[@]}" &
until address=$(grep -so -m1 'tls://[^"]*' "$keys/about.json"); do
    kill -0 $!  # the script ends here if the scheduler has
    sleep 1
done
# srun does not inherit --cpus-per-task in every version of SLURM.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    dask worker "$address" --nthreads "$SLURM_CPUS_PER_TASK" --no-nanny "${private[@]}" &
gofish bench "$@" --cluster "$address"
