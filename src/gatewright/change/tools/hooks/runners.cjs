// Loaded into every node process. Where that is jest or vitest, it asks for a JSON report.
const reports = process.env.GATEWRIGHT_REPORTS;
const runner = /[\\/](vitest|jest|scripts[\\/]test)(\.[cm]?js)?$/.exec(process.argv[1] ?? "");

if (reports && runner && process.argv[1].includes("node_modules")) {
  delete process.env.GATEWRIGHT_REPORTS; // a runner that a test starts is no part of the suite
  const file = `${reports}/${process.pid}.json`;
  const given = process.argv.splice(2);
  const isReplaced = (flag) => /^--(outputFile[.\w]*|reporter)(=|$)/.test(flag ?? "");
  const isValue = (at) => isReplaced(given[at - 1]) && !given[at - 1].includes("=");
  const isBail = (at) => /^(--bail|-b$)/.test(given[at] ?? "");
  const isCount = (at) => isBail(at - 1) && /^\d+$/.test(given[at]);
  const kept = given.filter((flag, at) => !(isReplaced(flag) || isValue(at) || isBail(at) || isCount(at)));
  const ours =
    runner[1] === "vitest"
      ? ["--reporter=default", "--reporter=json", `--outputFile.json=${file}`]
      : ["--json", `--outputFile=${file}`, "--testLocationInResults"];
  kept.splice(kept.includes("--") ? kept.indexOf("--") : kept.length, 0, ...ours);
  process.argv.push(...kept);
}
