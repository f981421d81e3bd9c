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
INSERT INTO "collections" VALUES(1,'umfrage','{"name":"umfrage","period":"once","keep_reports_days":7,"page":{"language":"de","wording":{"submit":"Los","not_saved":"Nicht gespeichert."}},"questions":{"cheated":{"text":"Have you cheated?","design":"two-coin","table":{"truths":["no","yes"],"reports":["no","yes"],"rows":[["3/4","1/4"],["1/4","3/4"]]}},"copied":{"text":"Have you copied?","design":"crosswise:p=1/5","table":{"truths":["no","yes"],"reports":["no","yes"],"rows":[["1/5","4/5"],["4/5","1/5"]]}}}}',NULL,'','',0);
CREATE TABLE kept_rows (
	collection INTEGER NOT NULL, 
	period TEXT NOT NULL, 
	random_key TEXT NOT NULL, 
	answers TEXT NOT NULL, 
	PRIMARY KEY (collection, period, random_key)
)
 WITHOUT ROWID

;
INSERT INTO "kept_rows" VALUES(1,'once','cb86941717e442bfa71b77ecf29da2e6','["yes",null]');
CREATE TABLE refusals (
	collection INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	count BIGINT NOT NULL, 
	PRIMARY KEY (collection, reason)
)
 WITHOUT ROWID

;
CREATE TABLE report_ids (
	collection INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	period TEXT NOT NULL, 
	PRIMARY KEY (collection, id)
)
 WITHOUT ROWID

;
INSERT INTO "report_ids" VALUES(1,'e352f10dc24d6adb03c8cb1601babd6d','once');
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
INSERT INTO "tallies" VALUES(1,'once','cheated',0,0,1,X'00000000000000000100000000000000');
INSERT INTO "tallies" VALUES(1,'once','copied',0,0,1,X'00000000000000000000000000000000');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('collections',1);
COMMIT;
