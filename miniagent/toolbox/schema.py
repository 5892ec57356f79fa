"""The three tools as the model sees them."""

from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tool import ToolError as ToolError

TOOLS, SCHEMAS, arguments = STANDARD_TOOLS.definitions, STANDARD_TOOLS.schemas, STANDARD_TOOLS.arguments
