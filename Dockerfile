FROM node:26-trixie-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

FROM node:26-trixie-slim
COPY --from=build /build/dist /opt/bulkdozer
RUN ln -s /opt/bulkdozer/bulkdozer /usr/local/bin/bulkdozer && install -d -o 1000 -g 1000 -m 700 /var/lib/bulkdozer
# Held mail must outlive the container. A postgres:// URL here makes the volume needless.
ENV BULKDOZER_DATABASE=/var/lib/bulkdozer/store.db
VOLUME /var/lib/bulkdozer
# The image's user `node`, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["bulkdozer"]
CMD ["--help"]
