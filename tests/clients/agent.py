"""An agent made with OpenAI's Agents SDK. Usage: agent.py MODEL TASK"""

import subprocess
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI


@function_tool
def shell(command: str) -> str:
    """Runs a shell command, and returns what it printed."""
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout


set_tracing_disabled(True)
model = OpenAIChatCompletionsModel(sys.argv[1], AsyncOpenAI())
agent = Agent("Helper", instructions="Do what the user asks, with your tools.", model=model, tools=[shell])
print(Runner.run_sync(agent, sys.argv[2]).final_output)
