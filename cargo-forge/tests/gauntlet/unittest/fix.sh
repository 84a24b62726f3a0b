# what: Charge for a started kilometre.
sed -i 's|metres // 1000|-(-metres // 1000)|' tariff/__init__.py
