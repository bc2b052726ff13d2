# The release workflow builds this, with a static binary in dist/ for each architecture.
FROM alpine:3.22
RUN apk add --no-cache ca-certificates curl git helm openssh-client sops \
    && adduser -D -u 65532 bctl
ARG TARGETARCH
COPY dist/$TARGETARCH/bctl /usr/local/bin/bctl
RUN bctl --version && helm version && sops --version --disable-version-check
USER 65532
CMD ["bctl", "--help"]
