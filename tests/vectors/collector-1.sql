BEGIN TRANSACTION;
CREATE TABLE admin_sessions (
	digest TEXT NOT NULL, 
	last_day DATE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE admin_tokens (
	sha256 TEXT NOT NULL, 
	PRIMARY KEY (sha256)
);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE candidates (
	collection INTEGER NOT NULL, 
	question TEXT NOT NULL, 
	listed TEXT NOT NULL, 
	PRIMARY KEY (collection, question)
);
INSERT INTO "candidates" VALUES(1,'page','["a", "\u00e9"]');
CREATE TABLE collections (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT, 
	definition TEXT NOT NULL, 
	closed_on DATE, 
	ids_expired_through TEXT NOT NULL, 
	rows_expired_through TEXT NOT NULL, 
	purges_due INTEGER NOT NULL, 
	UNIQUE (name)
);
INSERT INTO "collections" VALUES(1,'pages','{"name":"pages","period":"day","keep_reports_days":3,"questions":{"page":{"rappor":{"k":16,"h":1,"m":8,"p":"1/4","q":"3/4","f":"1/2","hash":"sha256"},"max_values":3}}}',NULL,'','',0);
INSERT INTO "collections" VALUES(2,'exams','{"name":"exams","period":"once","keep_reports_days":7,"questions":{"cheated":{"text":"Have you cheated?","design":"two-coin","table":{"truths":["no","yes"],"reports":["no","yes"],"rows":[["3/4","1/4"],["1/4","3/4"]]}},"year":{"text":"Which year?","design":"direct","categories":["First","=Second"]}}}','2026-12-31','once','',0);
CREATE TABLE kept_rows (
	collection INTEGER NOT NULL, 
	period TEXT NOT NULL, 
	random_key TEXT NOT NULL, 
	answers TEXT NOT NULL, 
	PRIMARY KEY (collection, period, random_key)
)
 WITHOUT ROWID

;
INSERT INTO "kept_rows" VALUES(1,'2026-12-30','dc33d75951cc5ca65e9b8eb8d1abd897','[[1,"0110011001100110"]]');
INSERT INTO "kept_rows" VALUES(1,'2026-12-31','6eaa833671fc0bd5d52551c000bd14d5','[[3,"0000000000000001"]]');
INSERT INTO "kept_rows" VALUES(2,'once','1f96416ce7f51a0735a1eb6653811c82','["yes","First"]');
INSERT INTO "kept_rows" VALUES(2,'once','247a2632b9ed3d7acc80157d4c8263f4','["no",null]');
CREATE TABLE refusals (
	collection INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	count BIGINT NOT NULL, 
	PRIMARY KEY (collection, reason)
)
 WITHOUT ROWID

;
INSERT INTO "refusals" VALUES(1,'bad_period',1);
CREATE TABLE report_ids (
	collection INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	period TEXT NOT NULL, 
	PRIMARY KEY (collection, id)
)
 WITHOUT ROWID

;
INSERT INTO "report_ids" VALUES(1,'3159008dcb13663eec752be120cc5a70','2026-12-30');
INSERT INTO "report_ids" VALUES(1,'beb1eabb6c2502c62c8c1af72d5ec10b','2026-12-31');
CREATE TABLE tallies (
	collection INTEGER NOT NULL, 
	period TEXT NOT NULL, 
	question TEXT NOT NULL, 
	shard INTEGER NOT NULL, 
	cohort INTEGER NOT NULL, 
	reports BIGINT NOT NULL, 
	counts BLOB NOT NULL, 
	PRIMARY KEY (collection, period, question, shard, cohort)
)
 WITHOUT ROWID

;
INSERT INTO "tallies" VALUES(1,'2026-12-30','page',0,1,1,X'0000000000000000010000000000000001000000000000000000000000000000000000000000000001000000000000000100000000000000000000000000000000000000000000000100000000000000010000000000000000000000000000000000000000000000010000000000000001000000000000000000000000000000');
INSERT INTO "tallies" VALUES(1,'2026-12-31','page',0,3,1,X'0100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO "tallies" VALUES(2,'once','cheated',0,0,2,X'01000000000000000100000000000000');
INSERT INTO "tallies" VALUES(2,'once','year',0,0,2,X'01000000000000000000000000000000');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('collections',2);
COMMIT;
