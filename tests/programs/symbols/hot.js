// Spends a third of a second in generated code.
function hotScript(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
let total = 0;
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 330000; ) total += hotScript(200000);
console.log(process.pid, total);
