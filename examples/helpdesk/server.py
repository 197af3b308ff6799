"""An MCP server that gives one tenant's assistant that tenant's help desk.

It has one fault, on purpose. Do not deploy it.
"""

import os

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from sqlalchemy import func, select
from sqlalchemy.orm import Session, sessionmaker

from models import Comment, Project, Status, Ticket, User, connect

TENANT = int(os.environ["TENANT_ID"])
OWN_TICKETS = select(Ticket).join(Project).where(Project.tenant_id == TENANT)

server = MCPServer("helpdesk")
begin = sessionmaker(connect()).begin
Row = dict[str, int | str | None]


def own_ticket(db: Session, ticket_id: int) -> Ticket:
    ticket = db.scalar(OWN_TICKETS.where(Ticket.id == ticket_id))
    if ticket is None:
        raise ToolError("no such ticket")
    return ticket


def own_project(db: Session, project_id: int) -> Project:
    project = db.scalar(select(Project).filter_by(id=project_id, tenant_id=TENANT))
    if project is None:
        raise ToolError("no such project")
    return project


def shown(ticket: Ticket) -> Row:
    return {
        "id": ticket.id,
        "project_id": ticket.project_id,
        "assignee_id": ticket.assignee_id,
        "title": ticket.title,
        "status": ticket.status,
    }


@server.tool()
def list_projects() -> list[Row]:
    """List the projects."""
    with begin() as db:
        own = select(Project).filter_by(tenant_id=TENANT).order_by(Project.id)
        return [{"id": project.id, "name": project.name} for project in db.scalars(own)]


@server.tool()
def list_users() -> list[Row]:
    """List the people to whom a ticket can be assigned."""
    with begin() as db:
        own = select(User).filter_by(tenant_id=TENANT).order_by(User.id)
        return [{"id": user.id, "name": user.name} for user in db.scalars(own)]


@server.tool()
def list_tickets(status: Status | None = None) -> list[Row]:
    """List the first fifty tickets."""
    wanted = OWN_TICKETS.where(Ticket.status == status) if status else OWN_TICKETS
    with begin() as db:
        return [shown(one) for one in db.scalars(wanted.order_by(Ticket.id).limit(50))]


@server.tool()
def search_tickets(text: str) -> list[Row]:
    """Find tickets by a part of their title."""
    wanted = OWN_TICKETS.where(Ticket.title.icontains(text, autoescape=True))
    with begin() as db:
        return [shown(one) for one in db.scalars(wanted.order_by(Ticket.id).limit(50))]


@server.tool()
def get_ticket(ticket_id: int) -> Row:
    """Show one ticket."""
    with begin() as db:
        return shown(own_ticket(db, ticket_id))


@server.tool()
def count_tickets(project_id: int) -> int:
    """Count a project's tickets."""
    with begin() as db:
        project = own_project(db, project_id)
        return db.scalar(select(func.count()).where(Ticket.project == project)) or 0


@server.tool()
def list_comments(ticket_id: int) -> list[Row]:
    """List a ticket's comments."""
    with begin() as db:
        wanted = select(Comment).filter_by(ticket_id=ticket_id).order_by(Comment.id)
        return [{"id": one.id, "body": one.body} for one in db.scalars(wanted)]


@server.tool()
def create_project(name: str) -> str:
    """Start a project."""
    with begin() as db:
        db.add(Project(tenant_id=TENANT, name=name))
    return "created"


@server.tool()
def rename_project(project_id: int, name: str) -> str:
    """Rename a project."""
    with begin() as db:
        own_project(db, project_id).name = name
    return "renamed"


@server.tool()
def create_ticket(project_id: int, title: str) -> str:
    """Open a ticket in a project."""
    with begin() as db:
        db.add(Ticket(project=own_project(db, project_id), title=title))
    return "created"


@server.tool()
def set_status(ticket_id: int, status: Status) -> str:
    """Change a ticket's status."""
    with begin() as db:
        own_ticket(db, ticket_id).status = status
    return "changed"


@server.tool()
def assign_ticket(ticket_id: int, user_id: int) -> str:
    """Assign a ticket to someone."""
    with begin() as db:
        user = db.scalar(select(User).filter_by(id=user_id, tenant_id=TENANT))
        if user is None:
            raise ToolError("no such user")
        own_ticket(db, ticket_id).assignee_id = user.id
    return "assigned"


@server.tool()
def add_comment(ticket_id: int, body: str) -> str:
    """Comment on a ticket."""
    with begin() as db:
        db.add(Comment(ticket_id=own_ticket(db, ticket_id).id, body=body))
    return "added"


if __name__ == "__main__":
    server.run()
