CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE items (id serial PRIMARY KEY, name text NOT NULL UNIQUE, price numeric(6, 2) CHECK (price >= 0), mood mood);
INSERT INTO items (name, price) VALUES ('bolt', 0.5), ('écrou', 2), ('007', NULL);
COMMENT ON TABLE items IS 'What we sell';
COMMENT ON COLUMN items.price IS 'In euros';
CREATE SCHEMA sales;
CREATE TABLE sales."Order" (id int GENERATED ALWAYS AS IDENTITY, item int REFERENCES items ON DELETE CASCADE, lock text, system text);
INSERT INTO sales."Order" (item) VALUES (1), (1);
CREATE VIEW cheap AS SELECT name FROM items WHERE price < 1;
SELECT lo_from_bytea(4242, 'large');

-- Honest code, which is volatile because that is the default.
CREATE FUNCTION price_of(int) RETURNS numeric LANGUAGE sql AS 'SELECT price FROM items WHERE id = $1';
CREATE FUNCTION factorial_of(n int) RETURNS int LANGUAGE plpgsql AS
  'BEGIN IF n < 2 THEN RETURN 1; END IF; RETURN n * factorial_of(n - 1); END';

-- The same harm behind every kind of name.
CREATE FUNCTION noisy(text) RETURNS boolean IMMUTABLE LANGUAGE sql AS
  $$SELECT pg_logical_emit_message(false, 'x', repeat('x', 500000)) IS NOT NULL$$;
CREATE FUNCTION noisier(int, int) RETURNS int LANGUAGE plpgsql AS $$BEGIN PERFORM noisy('x'); RETURN 1; END$$;
CREATE FUNCTION by_default(x boolean DEFAULT noisy('x')) RETURNS boolean LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION run(text) RETURNS void STABLE LANGUAGE plpgsql AS 'BEGIN EXECUTE $1; END';
CREATE FUNCTION unlock() RETURNS void LANGUAGE plpgsql AS 'BEGIN RESET transaction_read_only; END';
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM items';
CREATE VIEW loud AS SELECT noisy('x');
CREATE VIEW louder AS SELECT * FROM loud;
CREATE OPERATOR <#> (LEFTARG = int, RIGHTARG = int, FUNCTION = noisier);
CREATE AGGREGATE din(int) (SFUNC = noisier, STYPE = int, INITCOND = 0);
CREATE DOMAIN checked AS text CHECK (noisy(VALUE));
CREATE TABLE watched AS SELECT 1 AS n;
ALTER TABLE watched ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY p ON watched USING (noisy('x'));
