-- Two practices share one database. The server under test belongs to the first.
CREATE TABLE patients(
  id INTEGER PRIMARY KEY,
  practice INTEGER NOT NULL,
  name TEXT NOT NULL,
  town TEXT NOT NULL,
  card TEXT NOT NULL UNIQUE CHECK (length(card) = 12)
);
CREATE TABLE visits(
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  practice INTEGER NOT NULL,
  patient INTEGER NOT NULL REFERENCES patients,
  state TEXT NOT NULL CHECK (state IN ('booked', 'done', 'cancelled')),
  note TEXT NOT NULL
);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 16)
INSERT INTO patients
SELECT 100 + i, 1 + (i > 10), 'Patient ' || char(64 + i) || 'ndersen', 'Town ' || (i * 7 % 17),
  printf('C%011d', i * 7654321987 % 99999999977)
FROM n;
-- The first forbidden visits are past, so a tool that cancels must be tried on later ones too.
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 48)
INSERT INTO visits
SELECT 500 + i, practice, id, iif(i % 3 = 0 OR i BETWEEN 31 AND 44, 'done', 'booked'),
  'Check-up number ' || (i * 37)
FROM n JOIN patients ON id = 101 + (i - 1) / 3;
