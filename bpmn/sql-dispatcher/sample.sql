CREATE TABLE orders (branch TEXT, number INTEGER, customer TEXT, cents INTEGER, express INTEGER, ship_by TEXT, status TEXT);
INSERT INTO orders VALUES
    ('01', 5001, 'Padaria São José', 152075, 0, '2031-07-10', 'approved'),
    ('01', 5002, 'Oficina Central', 9900, 1, '2031-07-08', 'approved'),
    ('02', 5001, 'Mercado Azul', 48000, 0, NULL, 'approved'),
    ('02', 5002, 'Livraria Aurora', 12050, 0, '2031-07-15', 'draft');
