CREATE TABLE customers (id INTEGER PRIMARY KEY, region TEXT NOT NULL, name TEXT NOT NULL, notes TEXT, iban TEXT, api_token TEXT);
INSERT INTO customers VALUES
  (1, 'north', 'Ada Moreau', 'Prefers e-mail', 'XX7630006000011234', 'tok-4f1c9a7be2'),
  (2, 'south', 'Basile Roy', 'Pays by transfer', 'XX7610107001019876', 'tok-90d3e65c18');
