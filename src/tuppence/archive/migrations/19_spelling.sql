-- Arabic and Persian letters, and the digits of all scripts, are now spelled alike.
UPDATE names SET spelled = searchable(name);
