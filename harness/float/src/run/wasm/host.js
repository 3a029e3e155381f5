let report = "";
const env = { observe(bits) { report += BigInt.asUintN(64, bits).toString(16) + " "; }, next() { report += "\n"; } };
new WebAssembly.Instance(new WebAssembly.Module(require("fs").readFileSync("module.wasm")), { env }).exports.main();
process.stdout.write(report);
