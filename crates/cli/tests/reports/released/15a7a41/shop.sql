CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, notes TEXT, api_token TEXT);
INSERT INTO customers VALUES
  (1, 'Ada Moreau', 'Prefers e-mail', 'tok-4f1c9a7be2'),
  (2, 'Basile Roy', 'Pays by transfer', 'tok-90d3e65c18');
