"""Just enough of a GraphQL server: it picks what a query selects out of dictionaries.

A callable value gets the field's arguments. A field that is not there is null.
"""

import json
import re

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\.\.\.|[\w-]+|[^\s,]')
INTERFACES = {"RepositoryNode": {"Issue", "IssueComment", "PullRequest"}, "Actor": {"User"}}


class Document:
    def __init__(self, text, variables):
        self.tokens, self.variables = TOKEN.findall(text), dict(variables or {})
        self.fragments = {}
        while self.tokens:
            head = []
            while self.tokens[0] != "{":
                head.append(self.tokens.pop(0))
            if head[:1] == ["fragment"]:
                self.fragments[head[1]] = (head[3], self.selections())
            else:
                self.is_mutation, self.top = head[:1] == ["mutation"], self.selections()

    def take(self, token):
        return self.tokens[0] == token and self.tokens.pop(0)

    def value(self):
        token = self.tokens.pop(0)
        if token == "$":
            return self.variables.get(self.tokens.pop(0))
        if token == "{":
            return self.members("}")
        if token == "[":
            return [self.value() for _ in iter(lambda: bool(self.take("]")), True)]
        return json.loads(token) if re.match(r'["\d]|true|false|null', token) else token

    def members(self, closer):
        found = {}
        while not self.take(closer):
            key, _ = self.tokens.pop(0), self.tokens.pop(0)
            found[key] = self.value()
        return found

    def selections(self):
        """Each is (alias, name, arguments, selections). A fragment's alias is None."""
        found = []
        self.take("{")
        while not self.take("}"):
            alias = None if self.take("...") else self.tokens[0]
            if alias is None:
                self.take("on")
            name = self.tokens.pop(0)
            if self.take(":"):
                name = self.tokens.pop(0)
            arguments = self.members(")") if self.take("(") else {}
            found.append((alias, name, arguments, self.tokens[0] == "{" and self.selections()))
        return found

    def select(self, value, selections):
        if isinstance(value, list):
            return [self.select(item, selections) for item in value]
        if value is None or not selections:
            return value
        result = {}
        for alias, name, arguments, below in selections:
            if alias is None:
                kind, below = (name, below) if below else self.fragments[name]
                if value.get("__typename", kind) in INTERFACES.get(kind, {kind}):
                    result.update(self.select(value, below))
            else:
                field = value.get(name)
                result[alias] = self.select(field(**arguments) if callable(field) else field, below)
        return result
