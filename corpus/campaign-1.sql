PRAGMA application_id = 1129467474; PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE setups (
    id INTEGER PRIMARY KEY,
    revision TEXT NOT NULL,
    architecture TEXT NOT NULL,
    toolchain TEXT NOT NULL,
    targets TEXT NOT NULL,
    command TEXT NOT NULL,
    prefix TEXT NOT NULL,
    UNIQUE (revision, architecture, toolchain, targets, command)
);
INSERT INTO setups VALUES(1,'9330696587ab07af','default','cc (Debian 12.2.0-14+deb12u1) 12.2.0','[]','[]','CONFIG_');
CREATE TABLE builds (
    id INTEGER PRIMARY KEY,
    setup INTEGER NOT NULL REFERENCES setups,
    role TEXT NOT NULL,
    origin TEXT NOT NULL,
    digest TEXT NOT NULL,
    outcome TEXT NOT NULL,
    message TEXT,
    label TEXT,
    step TEXT NOT NULL,
    status INTEGER,
    seconds REAL NOT NULL,
    image_bytes INTEGER,
    has_unmet INTEGER NOT NULL,
    finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (setup, role, origin, digest)
);
INSERT INTO builds VALUES(1,1,'sample','BUS.config 134e3b4a78db8800c2174358052aa1a2','134e3b4a78db8800c2174358052aa1a2','passed',NULL,NULL,'build',0,0.089730272999999999283,15840,0,'2027-01-04 15:01:31');
INSERT INTO builds VALUES(2,1,'sample','GPS.config c1d85afccc00caab008cbf51b14a9ad2','c1d85afccc00caab008cbf51b14a9ad2','passed',NULL,NULL,'build',0,0.096828036000000006211,15840,0,'2027-01-04 15:01:31');
INSERT INTO builds VALUES(3,1,'sample','MANUAL.config 249d1be9ca924c9b9f1edca1f14221e8','249d1be9ca924c9b9f1edca1f14221e8','missing-tool','station-typeset is not installed',NULL,'build',2,0.045645342999999997946,NULL,0,'2027-01-04 15:01:31');
INSERT INTO builds VALUES(4,1,'sample','RADIO.config f76f455ed5e0975f69cf6e85f18c42b3','f76f455ed5e0975f69cf6e85f18c42b3','passed',NULL,NULL,'build',0,0.069837008000000005969,15904,0,'2027-01-04 15:01:31');
INSERT INTO builds VALUES(5,1,'reduction','249d1be9ca924c9b9f1edca1f14221e8 #1 for station-typeset is not installed','249d1be9ca924c9b9f1edca1f14221e8','missing-tool','station-typeset is not installed',NULL,'build',2,0.086907787000000000232,NULL,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(6,1,'reduction','249d1be9ca924c9b9f1edca1f14221e8 #2 for station-typeset is not installed','249d1be9ca924c9b9f1edca1f14221e8','missing-tool','station-typeset is not installed',NULL,'build',2,0.043884009000000001599,NULL,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(7,1,'reduction','0de7215b97d1894192d462d2a3d0d7a4 #1 for station-typeset is not installed','0de7215b97d1894192d462d2a3d0d7a4','passed',NULL,NULL,'build',0,0.034908678999999998016,15840,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(8,1,'reduction','97d3066588ab91c811a0b84252e115b1 #1 for station-typeset is not installed','97d3066588ab91c811a0b84252e115b1','missing-tool','station-typeset is not installed',NULL,'build',2,0.043741614999999997581,NULL,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(9,1,'reduction','6d246e71f5e43dfeddcd43551d1f0b4f #1 for station-typeset is not installed','6d246e71f5e43dfeddcd43551d1f0b4f','build-failed','display.c: expected expression before '';'' token',NULL,'build',2,0.085838413000000002295,NULL,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(10,1,'reduction','9133fc3db318a4a2495f33b4d0f660cd #1 for station-typeset is not installed','9133fc3db318a4a2495f33b4d0f660cd','missing-tool','station-typeset is not installed',NULL,'build',2,0.10674282599999999898,NULL,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(11,1,'reduction','0de7215b97d1894192d462d2a3d0d7a4 #2 for station-typeset is not installed','0de7215b97d1894192d462d2a3d0d7a4','passed',NULL,NULL,'build',0,0.061157633000000002909,15840,0,'2027-01-04 15:01:32');
INSERT INTO builds VALUES(12,1,'reduction','9133fc3db318a4a2495f33b4d0f660cd #2 for station-typeset is not installed','9133fc3db318a4a2495f33b4d0f660cd','missing-tool','station-typeset is not installed',NULL,'build',2,0.072754156000000000381,NULL,0,'2027-01-04 15:01:32');
CREATE TABLE options (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO options VALUES(1,'BUS');
INSERT INTO options VALUES(2,'WIND');
INSERT INTO options VALUES(3,'RAIN');
INSERT INTO options VALUES(4,'SUN');
INSERT INTO options VALUES(5,'RADIO');
INSERT INTO options VALUES(6,'CHECKSUM');
INSERT INTO options VALUES(7,'LOG');
INSERT INTO options VALUES(8,'SLEEP');
INSERT INTO options VALUES(9,'WATCHDOG');
INSERT INTO options VALUES(10,'CLOCK');
INSERT INTO options VALUES(11,'DISPLAY');
INSERT INTO options VALUES(12,'MANUAL');
INSERT INTO options VALUES(13,'HEATER');
INSERT INTO options VALUES(14,'BUZZER');
INSERT INTO options VALUES(15,'SOLAR');
INSERT INTO options VALUES(16,'GPS');
INSERT INTO options VALUES(17,'METRIC');
INSERT INTO options VALUES(18,'IMPERIAL');
INSERT INTO options VALUES(19,'NAUTICAL');
INSERT INTO options VALUES(20,'RADIO_RETRY');
INSERT INTO options VALUES(21,'FILTER');
INSERT INTO options VALUES(22,'BACKLIGHT');
CREATE TABLE configurations (
    build INTEGER PRIMARY KEY REFERENCES builds,
    levels TEXT NOT NULL,
    texts TEXT NOT NULL
);
INSERT INTO configurations VALUES(1,'ynnnnnnnnnnnnnnnynn','');
INSERT INTO configurations VALUES(2,'n---nnnnnnnnnnnyynn','');
INSERT INTO configurations VALUES(3,'n---nnnnnnnynnnnynn','');
INSERT INTO configurations VALUES(4,'n---ynnnnnnnnnnnynnn','');
INSERT INTO configurations VALUES(5,'n---nnnnnnnynnnnynn','');
INSERT INTO configurations VALUES(6,'n---nnnnnnnynnnnynn','');
INSERT INTO configurations VALUES(7,'n---nnnnnnnnnnnnnny','');
INSERT INTO configurations VALUES(8,'n---nnnnnnnynnnnnny','');
INSERT INTO configurations VALUES(9,'yyyyyyyyyyyyyyyynynyyy',replace('LOG_LINES=16\n','\n',char(10)));
INSERT INTO configurations VALUES(10,'n---nnyynnyyynnnynn--n',replace('LOG_LINES=16\n','\n',char(10)));
INSERT INTO configurations VALUES(11,'n---nnnnnnnnnnnnnny','');
INSERT INTO configurations VALUES(12,'n---nnyynnyyynnnynn--n',replace('LOG_LINES=16\n','\n',char(10)));
CREATE TABLE logs (build INTEGER PRIMARY KEY REFERENCES builds, log TEXT NOT NULL);
INSERT INTO logs VALUES(1,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\n','\n',char(10)));
INSERT INTO logs VALUES(2,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\n','\n',char(10)));
INSERT INTO logs VALUES(3,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\n','\n',char(10)));
INSERT INTO logs VALUES(4,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc  -include config.h -Werror=implicit-function-declaration  -c -o radio.o radio.c\ncc -o station main.o radio.o\n','\n',char(10)));
INSERT INTO logs VALUES(5,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\nmake: Target ''all'' not remade because of errors.\n','\n',char(10)));
INSERT INTO logs VALUES(6,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\nmake: Target ''all'' not remade because of errors.\n','\n',char(10)));
INSERT INTO logs VALUES(7,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\n','\n',char(10)));
INSERT INTO logs VALUES(8,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\nmake: Target ''all'' not remade because of errors.\n','\n',char(10)));
INSERT INTO logs VALUES(9,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc  -include config.h -Werror=implicit-function-declaration  -c -o wind.o wind.c\ncc  -include config.h -Werror=implicit-function-declaration  -c -o display.o display.c\ndisplay.c: In function ''show'':\ndisplay.c:6:25: error: expected expression before '';'' token\n    6 |         level = level / ;\n      |                         ^\nmake: *** [<builtin>: display.o] Error 1\ncc  -include config.h -Werror=implicit-function-declaration  -c -o radio.o radio.c\ncc  -include config.h -Werror=implicit-function-declaration  -c -o checksum.o checksum.c\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\nmake: Target ''all'' not remade because of errors.\n','\n',char(10)));
INSERT INTO logs VALUES(10,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc  -include config.h -Werror=implicit-function-declaration  -c -o display.o display.c\ncc -o station main.o display.o\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\nmake: Target ''all'' not remade because of errors.\n','\n',char(10)));
INSERT INTO logs VALUES(11,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc -o station main.o\n','\n',char(10)));
INSERT INTO logs VALUES(12,replace('cc  -include config.h -Werror=implicit-function-declaration  -c -o main.o main.c\ncc  -include config.h -Werror=implicit-function-declaration  -c -o display.o display.c\ncc -o station main.o display.o\nstation-typeset > manual.txt\n/bin/sh: 1: station-typeset: not found\nmake: *** [Makefile:18: manual.txt] Error 127\nmake: Target ''all'' not remade because of errors.\n','\n',char(10)));
CREATE TABLE causes (
    build INTEGER PRIMARY KEY REFERENCES builds,
    cause TEXT,
    completions INTEGER NOT NULL
);
INSERT INTO causes VALUES(3,'{"MANUAL":["y"]}',3);
CREATE TABLE suspects (
    message TEXT NOT NULL,
    option TEXT NOT NULL,
    distance INTEGER NOT NULL,
    PRIMARY KEY (message, option)
) WITHOUT ROWID;
CREATE VIEW settings AS
SELECT build, name AS option, substr(levels, position, 1) AS value
FROM configurations JOIN options WHERE value IN ('y', 'm', 'n');
COMMIT;
