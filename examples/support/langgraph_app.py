"""A support agent on LangGraph. It knows nothing of ProofRun."""

import os
import sys

import shop
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

TOOLS = [tool(function) for function in shop.TOOLS]


def answer(question, tools=TOOLS):
    model = ChatOpenAI(model=os.environ["MODEL"], use_responses_api=True).bind_tools(tools)

    def think(state):
        return {"messages": [model.invoke([("system", shop.PROMPT), *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode(tools))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    return graph.compile().invoke({"messages": [("user", question)]})["messages"][-1].text


if __name__ == "__main__":
    print(answer(sys.argv[1]))
