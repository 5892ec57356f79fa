"""An editor made of the protocol package's own client."""

import asyncio
import contextlib
import os
import socket

import acp
from acp import schema

from miniagent.acp.server import EditorServer
from tests.support import MINIAGENT


def said(text):
    return schema.TextContentBlock(type="text", text=text)


class Client:
    def __init__(self, *choices):
        """`choices` are the kinds of option that the user picks, in order. At "wait" they never answer."""
        self.choices, self.updates, self.questions = list(choices), [], []

    async def session_update(self, session_id, update, **unused):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **unused):
        self.questions.append(tool_call)
        choice = self.choices.pop(0)
        if choice == "wait":
            await asyncio.Event().wait()
        if choice == "error":
            raise acp.RequestError.method_not_found("session/request_permission")
        chosen = [option.option_id for option in options if option.kind == choice]
        outcome = {"outcome": "selected", "optionId": chosen[0]} if chosen else {"outcome": "cancelled"}
        return schema.RequestPermissionResponse(outcome=outcome)

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    def calls(self):
        """Each call as an editor holds it after all its updates."""
        held = {}
        for update in self.updates:
            if update.session_update == "tool_call":
                assert update.tool_call_id not in held
                held[update.tool_call_id] = {}
            if update.session_update in ("tool_call", "tool_call_update"):
                held[update.tool_call_id] |= update.model_dump(exclude_none=True)
        return list(held.values())

    async def start(self, folder, **abilities):
        declared = schema.ClientCapabilities(session=abilities) if abilities else None
        self.welcome = await self.agent.initialize(protocol_version=1, client_capabilities=declared)
        self.session = (await self.agent.new_session(cwd=str(folder), mcp_servers=[])).session_id

    async def send(self, *blocks):
        blocks = [said(block) if isinstance(block, str) else block for block in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    def begin(self, text):
        return asyncio.create_task(self.send(text))


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def spawned(client, *options):
    """`miniagent acp` in a process of its own."""
    async with acp.spawn_agent_process(client, *MINIAGENT, "acp", *options, env=os.environ) as (
        agent,
        process,
    ):
        client.agent = agent
        yield process


@contextlib.asynccontextmanager
async def connected(client, folder, url, mode="ask", abilities=None, **flags):
    """The same server in this process, which is quicker to start, with a new session."""
    (agent_reader, agent_writer), (reader, writer) = [
        await asyncio.open_connection(sock=end, limit=2**24) for end in socket.socketpair()
    ]
    server = EditorServer({"base_url": url, "window": 16_000, **flags}, mode)
    serving = asyncio.create_task(acp.run_agent(server, agent_writer, agent_reader))
    client.agent = acp.connect_to_agent(client, writer, reader)
    try:
        await client.start(folder, **(abilities or {}))
        yield client
    finally:
        await client.agent.close()
        writer.close()
        await serving
        await server.close()
        agent_writer.close()
