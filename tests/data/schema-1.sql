-- A database as palmtune 0.1.0 wrote it. It never changes: every later version must open it whole.
BEGIN TRANSACTION;
CREATE TABLE results (  id INTEGER PRIMARY KEY,  digest TEXT NOT NULL UNIQUE,  time TEXT NOT NULL,  json TEXT NOT NULL);
INSERT INTO "results" VALUES(1,'3deb0e400c72fbec','2027-01-02T17:44:00Z','{"schema":"palmtune.result.v1","kind":"bench","program":"palmtune 0.1.0","time":"2027-01-02T17:44:00Z","device":{"name":"2 cores, from AMD EPYC","clusters":[{"core_type":"AMD EPYC","cpus":"0-1","max_khz":0}],"features":["avx2","avx512_vnni","avx_vnni"],"memory_bytes":25273532416},"model":{"file":"tiny.gguf","quantization":null,"size_bytes":412128,"stand_in":false},"foreground":null,"before":{"supply":"unknown","battery_percent":null,"battery_celsius":null,"cpu_celsius":null},"after":{"supply":"unknown","battery_percent":null,"battery_celsius":null,"cpu_celsius":null},"arms":[{"name":"palmtune","engine":"native","offload":"none","settings":{"kernels":"avx512","kv_type":"f16","prefill_threads":2,"prefill_cpus":"0-1","decode_threads":2,"decode_cpus":"0-1","batch":512,"context":8,"pressure_threads":0,"pressure_bytes":0},"tests":[{"name":"cold start (packing)","unit":"ms","samples":[3.221865]},{"name":"pp8","unit":"tokens/s","samples":[189649.855,161374.913]},{"name":"tg4","unit":"tokens/s","samples":[35982.5485,36428.5456]},{"name":"tg4 P50","unit":"ms","samples":[0.0274409995]},{"name":"tg4 P95","unit":"ms","samples":[0.0286028006]}]}],"peak_memory_bytes":4276224.0}');
CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
INSERT INTO "settings" VALUES('memory share',40);
INSERT INTO "settings" VALUES('context of 64216b0d1cb5b16f5771111c6a5eb69c',512);
CREATE TABLE tuned (  id INTEGER PRIMARY KEY,  device TEXT NOT NULL,  model TEXT NOT NULL,  path TEXT NOT NULL,  program TEXT NOT NULL,  goal TEXT NOT NULL,  kernels TEXT NOT NULL,  kv_type TEXT NOT NULL,  batch INTEGER NOT NULL,  prefill_teams TEXT NOT NULL,  decode_teams TEXT NOT NULL,  undone INTEGER NOT NULL DEFAULT 0,  tuned_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
INSERT INTO "tuned" VALUES(1,'2 cores, from AMD EPYC','64216b0d1cb5b16f5771111c6a5eb69c','/models/tiny.gguf','0.1.0+beed0169c349bc14','speed','avx512','q8_0',64,'1@0-1 2@0-1','1@0-1 2@0-1',0,'2027-01-02 17:44:00');
CREATE INDEX results_by_time ON results (time);
CREATE INDEX tuned_by_key ON tuned (device, model);
COMMIT;
PRAGMA user_version = 1;
