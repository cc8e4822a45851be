from studies.rehearsal.stand_in import completion


class Bot:
    url = ""

    def __init__(self):
        self.requests = []

    async def handle(self, request):
        self.requests.append(body := await request.json())
        return await self.reply(body)

    async def reply(self, body):
        return completion(
            f"this is REPLY {len(body['messages']) // 2} , i think .", f"served-{body['model']}"
        )
