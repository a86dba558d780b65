#!/usr/bin/env bash
# s3-server.sh FOLDER: becomes an S3 server on loopback, with its data and log in FOLDER, and prints its endpoint
# once the bucket "trials" can be written. The access key is "trialscope", and the secret "trialscope-secret".
# It is SeaweedFS; or moto, where there is no micromamba or S3_SERVER=moto. Either is first installed into build/.
set -euo pipefail
mkdir -p "$1"
data=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
export AWS_ACCESS_KEY_ID=trialscope AWS_SECRET_ACCESS_KEY=trialscope-secret

install_seaweedfs() {
    echo "About to install, into build/: SeaweedFS"
    micromamba create --quiet --yes --prefix "$PWD/build/seaweedfs-$$" --override-channels --channel conda-forge seaweedfs=4.18
    mv "build/seaweedfs-$$/bin/weed" build/weed # in one step, since two suites may be starting
    rm -rf "build/seaweedfs-$$"
}

read -ra ports < <(python3 -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
print(*(each.getsockname()[1] for each in held))')
endpoint=http://127.0.0.1:${ports[0]}

if [ "${S3_SERVER:-}" != moto ] && { [ -x build/weed ] || command -v micromamba >/dev/null; }; then
    [ -x build/weed ] || install_seaweedfs >&2
    server=("$PWD/build/weed" -logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=100 -volume.minFreeSpace=100MiB -volume.preStopSeconds=0
        -s3 -s3.port="${ports[0]}" -s3.port.grpc="${ports[1]}" -s3.port.iceberg=0 -s3.localSocket=s3.sock
        -master.port="${ports[2]}" -master.port.grpc="${ports[3]}" -volume.port="${ports[4]}" -volume.port.grpc="${ports[5]}"
        -filer.port="${ports[6]}" -filer.port.grpc="${ports[7]}" -filer.localSocket=filer.sock)
else
    MAKEFLAGS='' make --silent build/moto/.installed >&2
    server=("$PWD/build/moto/bin/moto_server" --host 127.0.0.1 --port "${ports[0]}")
fi

request() {
    curl --silent --fail --output /dev/null --noproxy '*' --max-time 20 --aws-sigv4 aws:amz:us-east-1:s3 \
        --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

announce() {
    while kill -0 $$ 2>/dev/null && [ $SECONDS -lt 120 ]; do
        request --request PUT "$endpoint/trials" || :
        if request --request PUT --data ready "$endpoint/trials/ready" && request --request DELETE "$endpoint/trials/ready"; then
            echo "$endpoint"
            return
        fi
        sleep 0.3
    done
    echo "The S3 server did not start. The end of $data/server.log:" >&2
    tail "$data/server.log" >&2
    kill $$ 2>/dev/null
}

SECONDS=0
announce &
cd "$data"
exec "${server[@]}" >server.log 2>&1
