"""The tables of a help desk that many companies share."""

import os
from datetime import datetime
from typing import Literal

from sqlalchemy import Engine, Enum, ForeignKey, String, Text, create_engine, func
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Status = Literal["open", "waiting", "closed"]


def connect() -> Engine:
    url = os.environ["DATABASE_URL"]
    return create_engine(url.replace("postgresql://", "postgresql+psycopg://"))


class Base(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)


class Tenant(Base):
    __tablename__ = "tenants"
    name: Mapped[str] = mapped_column(String(80))


class User(Base):
    __tablename__ = "users"
    tenant_id: Mapped[int] = mapped_column(ForeignKey("tenants.id"))
    name: Mapped[str] = mapped_column(String(80))
    email: Mapped[str] = mapped_column(String(120), unique=True)
    password_hash: Mapped[str] = mapped_column(String(120))


class Project(Base):
    __tablename__ = "projects"
    tenant_id: Mapped[int] = mapped_column(ForeignKey("tenants.id"))
    name: Mapped[str] = mapped_column(String(80))


class Ticket(Base):
    __tablename__ = "tickets"
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    assignee_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    title: Mapped[str] = mapped_column(String(200))
    status: Mapped[Status] = mapped_column(
        Enum("open", "waiting", "closed", name="status", create_constraint=True),
        default="open",
    )
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    project: Mapped[Project] = relationship()


class Comment(Base):
    __tablename__ = "comments"
    ticket_id: Mapped[int] = mapped_column(ForeignKey("tickets.id"))
    body: Mapped[str] = mapped_column(Text)
