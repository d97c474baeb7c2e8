// Usage: node build.js OUT.c
// Bundles the page, and writes its files as the C array that src/server/web_files.h declares.
import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { argv } from 'node:process';
import { buildSync } from 'esbuild';

const types = {
  '.css': 'text/css; charset=utf-8',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.webmanifest': 'application/manifest+json',
};

const { outputFiles } = buildSync({
  entryPoints: { console: 'src/main.tsx' },
  outdir: 'unwritten',
  write: false,
  bundle: true,
  minify: true,
  format: 'iife', // A browser loads no module from file://, where an exported Lab lives.
  target: ['chrome105', 'firefox121', 'safari16'],
});

const files = [
  ...outputFiles.map(({ path, contents }) => [basename(path), contents]),
  ...readdirSync('static')
    .filter((name) => extname(name) in types)
    .map((name) => [name, readFileSync(`static/${name}`)]),
];

// Each array ends in a spare zero, since C has no empty array.
const source = `#include "server/web_files.h"
${files.map(([, bytes], i) => `static const unsigned char file_${i}[] = {${[...bytes, 0]}};`).join('\n')}
const pt_web_file pt_web_files[] = {
${files.map(([name, bytes], i) => `{"${name}", "${types[extname(name)]}", file_${i}, ${bytes.length}},`).join('\n')}
};
const size_t pt_web_file_count = ${files.length};
`;
writeFileSync(`${argv[2]}.new`, source);
renameSync(`${argv[2]}.new`, argv[2]);
