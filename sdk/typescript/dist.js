// Completes dist/ for `npm publish ./dist`. Node.js runs no TypeScript from node_modules, so that holds JavaScript.

import { copyFileSync, readFileSync, writeFileSync } from "node:fs";

const { scripts, devDependencies, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
writeFileSync("dist/package.json", JSON.stringify(manifest, null, 2).replaceAll('.ts"', '.js"'));
copyFileSync("README.md", "dist/README.md");
copyFileSync("../../LICENSE", "dist/LICENSE");
