CREATE TABLE invoices (number serial PRIMARY KEY, customer text NOT NULL);
