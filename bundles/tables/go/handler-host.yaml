build: [go, build, -buildvcs=false, -o, bin/host, .]
command: [bin/host]
sources: [../../../sdks/go]
