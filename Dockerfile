# "make push" needs no Docker. This makes an image with the same files and settings, for those who build with one.
# The compiler runs on the builder's own architecture and cross-compiles, so arm64 needs no emulation.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
# This lets make choose the Go that go.mod pins.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN make image-files ARCH=$TARGETARCH VERSION=$VERSION

FROM scratch
COPY --from=build /src/bin/image /
# For "kubectl exec ... -- robotlb status".
ENV PATH=/usr/local/bin
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/robotlb"]
