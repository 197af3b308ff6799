"""Runs the migrations on the database that DATABASE_URL names."""

from alembic import context

from models import Base, connect

with connect().begin() as connection:
    context.configure(connection=connection, target_metadata=Base.metadata)
    context.run_migrations()
