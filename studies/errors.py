class Refusal(Exception):
    """A request that cannot be granted. Its text is safe to show to whoever asked."""

    def __init__(self, text: str, fields: dict[str, str] | None = None) -> None:
        super().__init__(text)
        self.fields = fields or {}
