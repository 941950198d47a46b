build: >-
  node ../../../sdks/typescript/scripts/build.js &&
  npm install --include=dev --ignore-scripts --no-package-lock --prefer-offline --no-audit --no-fund &&
  node_modules/.bin/tsc
command: [node, --enable-source-maps, dist/handlers.js]
sources: [../../../sdks/typescript/src]
