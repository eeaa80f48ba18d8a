// Reports node's own test runner in jest's JSON. Its JUnit reporter leaves out the files.
export default async function* report(events) {
  const testResults = [];
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (!["test:pass", "test:fail"].includes(type) || data.details?.type === "suite") continue;
    const isSkipped = Boolean(data.skip || data.todo);
    const result = {
      ancestorTitles: titles.slice(0, data.nesting),
      title: data.name,
      status: isSkipped ? "skipped" : type === "test:pass" ? "passed" : "failed",
      location: { line: data.line },
      failureMessages: [data.details?.error?.message ?? ""],
    };
    testResults.push({ name: data.file?.replace("file://", "") ?? "", assertionResults: [result] });
  }
  yield JSON.stringify({ testResults });
}
