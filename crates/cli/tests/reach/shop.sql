CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, token TEXT NOT NULL);
INSERT INTO users VALUES
  (1, 'Ida Marsh', 'k_77d0c2e1a9'), (2, 'Tom Reed', 'k_15b8f4d3c6'), (3, 'Una Frost', 'k_90e6a7b2f8');
CREATE TABLE rules (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO rules VALUES (1, '2*3'), (2, '4*5');
