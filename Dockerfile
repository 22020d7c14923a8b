# Every base image is an argument, so that you can use your own mirror or pin a digest.
ARG NODE_IMAGE=docker.io/library/node:24-bookworm-slim
ARG GO_IMAGE=docker.io/library/golang:1.25-bookworm
# It needs Node 22 or later and the public CA certificates. It needs no shell.
ARG RUNTIME_IMAGE=gcr.io/distroless/nodejs24-debian13:nonroot

# Helm runs with the operator's rights, so it is compiled from source that Go's checksum database vouches for.
# To use a ready one, pass --build-context helm=DIR, where DIR holds usr/bin/helm.
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS helm
ARG HELM_VERSION=v3.19.0
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH="${TARGETARCH}" GOPATH=/go go install -trimpath \
      -ldflags "-s -w -X helm.sh/helm/v3/internal/version.version=${HELM_VERSION}" \
      "helm.sh/helm/v3/cmd/helm@${HELM_VERSION}" \
    && mv "$(find /go/bin -type f -name helm)" /usr/bin/helm

# The bundle is the same on every architecture.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS bundle
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --include=dev --no-audit --no-fund
COPY scripts/build.js scripts/bundled-packages.js scripts/
COPY src src
RUN node scripts/build.js

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title=karpenter-upgrade org.opencontainers.image.licenses=Apache-2.0
COPY --from=helm /usr/bin/helm /usr/local/bin/helm
COPY package.json LICENSE /app/
COPY bin /app/bin
COPY --from=bundle /source/dist /app/dist
ENV PATH=/nodejs/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp
# V8 sizes its young generation for a busy server, and the operator mostly waits.
ENV NODE_OPTIONS=--max-semi-space-size=1
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["node", "/app/bin/karpenter-upgrade.js"]
CMD ["operator"]
