import django.core.validators
import django.db.models.deletion
import studies.models.participant
import studies.models.study
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Condition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='Names it in the results. Participants never see it.', max_length=200)),
                ('partner', models.CharField(choices=[('bot', 'A bot'), ('human', 'Another participant'), ('imported', 'Imported conversations only')], default='bot', help_text='Whom participants meet.', max_length=20)),
                ('target', models.PositiveIntegerField(blank=True, help_text="Leave empty for the study's number.", null=True, verbose_name='conversations wanted')),
                ('paused', models.BooleanField(default=False, help_text='A paused condition starts no new conversation.')),
                ('model', models.CharField(blank=True, help_text="Its name at the endpoint. For the site's own server, a Hugging Face name or a folder.", max_length=300)),
                ('prompt', models.TextField(blank=True, default='You are a person chatting with someone you have just met. Stay in character and reply with one short, casual message of at most {max_words} words.\n\n{persona}\n\n{scenario}', help_text='The system prompt. {persona}, {scenario} and {max_words} are filled in.')),
                ('temperature', models.FloatField(blank=True, help_text="Leave empty for the endpoint's default.", null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(2)])),
                ('max_tokens', models.PositiveIntegerField(blank=True, help_text="Leave empty for the endpoint's default. A model's hidden reasoning counts towards it.", null=True, verbose_name='length cap (tokens)')),
                ('preset', models.CharField(blank=True, help_text="One of the paper's decoding configurations.", max_length=100)),
                ('controls', models.JSONField(blank=True, default=dict, help_text="Decoding controls that replace the preset's.")),
                ('degraded', models.BooleanField(default=False, help_text='Flags raters who do not score it below the rest.', verbose_name='deliberately bad')),
                ('family', models.CharField(blank=True, help_text='Conditions of one family are plotted together against their level.', max_length=100)),
                ('level', models.FloatField(blank=True, help_text="This condition's control level in that plot.", null=True)),
                ('failures', models.PositiveIntegerField(default=0, editable=False)),
                ('served_model', models.CharField(blank=True, editable=False, max_length=300)),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Endpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='How researchers and study files refer to it.', max_length=100, unique=True)),
                ('url', models.CharField(help_text='Up to and including /v1, such as https://api.openai.com/v1.', max_length=500, validators=[django.core.validators.RegexValidator('^https?://[^\\s/@]+(/\\S*)?\\Z', 'Enter an address that starts with http:// or https://.')], verbose_name='address')),
                ('key', models.CharField(blank=True, help_text='Sent as a bearer token. It is never shown or exported.', max_length=500)),
                ('cap_field', models.CharField(choices=[('max_tokens', 'max_tokens (Ollama, vLLM, llama.cpp)'), ('max_completion_tokens', 'max_completion_tokens (OpenAI)')], default='max_tokens', help_text='Servers differ, and some ignore the wrong name.', max_length=30, verbose_name='name of the length cap')),
                ('fold_system', models.BooleanField(default=False, help_text='For models that refuse a system message, such as Gemma 2.', verbose_name='fold the prompt into the first message')),
                ('applies_controls', models.BooleanField(default=False, help_text='Tick this for an evalsite model server on another machine.')),
                ('extra_body', models.JSONField(blank=True, default=dict, help_text='Added to every request, such as reasoning_effort: none.', verbose_name='extra request fields')),
                ('timeout_seconds', models.PositiveIntegerField(default=60, help_text='A reply gets up to five attempts.', validators=[django.core.validators.MinValueValidator(1)], verbose_name='time per attempt (s)')),
            ],
        ),
        migrations.CreateModel(
            name='Participant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField(help_text='Order of arrival; their pseudonym in results.')),
                ('key', models.CharField(default=studies.models.participant.new_key, editable=False, max_length=32, unique=True)),
                ('simulated', models.BooleanField(default=False)),
                ('imported', models.BooleanField(default=False)),
                ('worker_id', models.CharField(blank=True, help_text='Their id at the recruiter.', max_length=200)),
                ('submission_id', models.CharField(blank=True, help_text="The recruiter's id for this piece of work.", max_length=200)),
                ('recruiter', models.JSONField(blank=True, default=dict, editable=False)),
                ('address', models.CharField(blank=True, editable=False, max_length=32)),
                ('stage', models.CharField(choices=[('check', 'Comprehension check'), ('before', 'Opening questionnaire'), ('briefing', 'Reading the instructions'), ('lobby', 'In the lobby'), ('chat', 'Chatting'), ('rating', 'Rating'), ('after', 'Closing questionnaire'), ('done', 'Done')], default='briefing', max_length=20)),
                ('step', models.PositiveIntegerField(default=0)),
                ('stage_since', models.DateTimeField(blank=True, null=True)),
                ('due_at', models.DateTimeField(blank=True, null=True)),
                ('completed', models.PositiveIntegerField(default=0, help_text='Conversations rated or judged.')),
                ('persona', models.TextField(blank=True)),
                ('window', models.CharField(blank=True, editable=False, max_length=40)),
                ('socket', models.CharField(blank=True, editable=False, max_length=32)),
                ('pastes', models.PositiveIntegerField(default=0)),
                ('focus_losses', models.PositiveIntegerField(default=0)),
                ('joined_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(blank=True, null=True)),
                ('withdrawn_at', models.DateTimeField(blank=True, null=True)),
                ('outcome', models.CharField(blank=True, choices=[('finished', 'Finished'), ('declined', 'Declined consent'), ('screened_out', 'Screened out'), ('no_partner', 'No partner'), ('partner_left', 'Partner left'), ('bot_failed', 'Bot failed'), ('timed_out', 'Timed out'), ('left', 'Chose to leave'), ('reported', 'Reported abuse'), ('study_full', 'Study full'), ('stopped', 'Stopped by a researcher')], max_length=20)),
                ('report', models.TextField(blank=True, help_text='What they wrote when they reported a partner.')),
                ('completion_code', models.CharField(default=studies.models.participant.new_completion_code, max_length=20)),
            ],
        ),
        migrations.CreateModel(
            name='Scenario',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='Names it in the results. Participants never see it.', max_length=200)),
                ('group', models.CharField(blank=True, help_text='A heading that several scenarios share.', max_length=200)),
                ('lead_brief', models.TextField(blank=True, help_text='What the participant who leads is asked to do.')),
                ('partner_brief', models.TextField(blank=True, help_text='What their partner, person or bot, is told, if anything.')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Snapshot',
            fields=[
                ('digest', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('content', models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name='WebProcess',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('seen_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Conversation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('simulated', models.BooleanField(default=False)),
                ('import_key', models.CharField(blank=True, editable=False, max_length=64)),
                ('prompt', models.TextField(blank=True, help_text='The system prompt, as it was sent.')),
                ('state', models.CharField(choices=[('live', 'Live'), ('rating', 'Being rated'), ('complete', 'Complete'), ('abandoned', 'Abandoned')], default='live', max_length=20)),
                ('end_reason', models.CharField(blank=True, choices=[('finished', 'Finished'), ('declined', 'Declined consent'), ('screened_out', 'Screened out'), ('no_partner', 'No partner'), ('partner_left', 'Partner left'), ('bot_failed', 'Bot failed'), ('timed_out', 'Timed out'), ('left', 'Chose to leave'), ('reported', 'Reported abuse'), ('study_full', 'Study full'), ('stopped', 'Stopped by a researcher')], max_length=20)),
                ('error', models.TextField(blank=True, help_text='Why the bot failed.')),
                ('length', models.PositiveIntegerField(default=0, help_text='Messages so far.')),
                ('turn_since', models.DateTimeField(blank=True, null=True)),
                ('due_at', models.DateTimeField(blank=True, null=True)),
                ('bot_to_reply', models.BooleanField(default=False)),
                ('started_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(blank=True, null=True)),
                ('condition', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='conversations', to='studies.condition')),
                ('scenario', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='conversations', to='studies.scenario')),
                ('rules', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='studies.snapshot')),
            ],
        ),
        migrations.AddField(
            model_name='condition',
            name='endpoint',
            field=models.ForeignKey(blank=True, help_text="Leave empty for this site's own model server.", null=True, on_delete=django.db.models.deletion.PROTECT, to='studies.endpoint'),
        ),
        migrations.CreateModel(
            name='Message',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sequence', models.PositiveIntegerField()),
                ('side', models.PositiveSmallIntegerField()),
                ('client_id', models.CharField(blank=True, max_length=40)),
                ('raw', models.TextField(help_text='As it was typed or generated.')),
                ('text', models.TextField(help_text='As the other side saw it.')),
                ('served_model', models.CharField(blank=True, max_length=300)),
                ('reply_seconds', models.FloatField(blank=True, help_text='How long it took to write, before pacing.', null=True)),
                ('sent_at', models.DateTimeField(blank=True, null=True)),
                ('shown_at', models.DateTimeField(blank=True, null=True)),
                ('conversation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='studies.conversation')),
            ],
            options={
                'ordering': ['conversation_id', 'sequence'],
            },
        ),
        migrations.CreateModel(
            name='Seat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('side', models.PositiveSmallIntegerField()),
                ('occupied', models.BooleanField(default=False)),
                ('evaluated', models.BooleanField(default=False, help_text='This side stands for the condition.')),
                ('persona', models.TextField(blank=True)),
                ('distractor', models.TextField(blank=True, help_text='Offered beside this persona in the persona question.')),
                ('brief', models.TextField(blank=True)),
                ('position', models.PositiveIntegerField(default=0, help_text='Conversations that its participant had completed.')),
                ('waited_seconds', models.FloatField(default=0)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='seats', to='studies.conversation')),
                ('participant', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='seats', to='studies.participant')),
            ],
            options={
                'ordering': ['conversation_id', 'side'],
            },
        ),
        migrations.AddField(
            model_name='participant',
            name='seat',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='studies.seat'),
        ),
        migrations.CreateModel(
            name='Sheet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('questionnaire', models.CharField(choices=[('check', 'Comprehension check (two tries)'), ('before', 'Once, at the start'), ('rating', 'About each conversation'), ('after', 'Once, at the end')], max_length=20)),
                ('opened_at', models.DateTimeField(blank=True, null=True)),
                ('submitted_at', models.DateTimeField(blank=True, null=True)),
                ('participant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sheets', to='studies.participant')),
                ('seat', models.ForeignKey(blank=True, help_text='The speaker who is judged.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='sheets', to='studies.seat')),
                ('wording', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='studies.snapshot')),
            ],
        ),
        migrations.CreateModel(
            name='Rating',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('question', models.CharField(max_length=100)),
                ('score', models.FloatField(blank=True, null=True)),
                ('text', models.TextField(blank=True, help_text='The option chosen, or what was written.')),
                ('message', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='ratings', to='studies.message')),
                ('sheet', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='ratings', to='studies.sheet')),
            ],
        ),
        migrations.AddField(
            model_name='participant',
            name='consent',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='studies.snapshot'),
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('title', models.CharField(help_text='Participants see this, so name no model in it.', max_length=200)),
                ('slug', models.SlugField(help_text="The study's name in its link.", unique=True)),
                ('kind', models.CharField(choices=[('chat', 'Live chat'), ('comparison', 'Comparison of two conversations'), ('annotation', 'Annotation of single conversations')], default='chat', help_text='What participants do.', max_length=20)),
                ('status', models.CharField(choices=[('draft', 'Draft'), ('open', 'Open'), ('paused', 'Paused'), ('closed', 'Closed')], default='draft', editable=False, max_length=20)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('seed', models.PositiveIntegerField(default=studies.models.study.new_seed, help_text='Fixes every random choice in the assignment.')),
                ('consent', models.TextField(blank=True, default='In this research study you will hold short written conversations and answer questions about them. Your partner may be another participant or a computer program, and you will not be told which.\n\nWe record your messages, your answers, how long each step takes, and how often you paste text or leave this window. Your messages may be sent to the company that runs a program, and may be published without your name, so please share nothing personal. A partner may say something untrue or upsetting.\n\nTaking part is voluntary, and you must be 18 or older. You can leave or report your partner at any time. To have your data removed later, send the researchers your completion code.', help_text='The first page. Nothing is stored before a choice is made on it.')),
                ('instructions', models.TextField(blank=True, default='You will chat with another user, taking turns. Play the character below, and get to know each other as naturally as you can.\n\nUse your own words rather than copying the description. Please do not talk about the study itself. Afterwards you will answer a few questions about your partner.', help_text='Shown before the task, and within reach during it.')),
                ('debrief', models.TextField(blank=True, default='This study asks what makes a conversation good. Some partners were computer programs and some may have been people. We did not say which, because knowing it changes how people chat and judge.', help_text='Shown at the end, however the participant leaves.')),
                ('contact', models.CharField(blank=True, help_text='How participants reach you, such as an email address.', max_length=200)),
                ('target', models.PositiveIntegerField(default=100, help_text='Rated conversations wanted. Dropouts are replaced.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000000)], verbose_name='conversations per condition')),
                ('per_participant', models.PositiveIntegerField(default=3, help_text='Calibration needs each participant to meet several conditions.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(200)], verbose_name='conversations per participant')),
                ('admission_cap', models.PositiveIntegerField(default=1000, help_text='Later arrivals are asked to try again shortly.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000)], verbose_name='participants at once')),
                ('turns', models.PositiveIntegerField(default=6, help_text='Messages that each side sends.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(200)], verbose_name='turns each')),
                ('min_words', models.PositiveIntegerField(default=3, help_text='In one message.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(500)], verbose_name='fewest words')),
                ('max_words', models.PositiveIntegerField(default=20, help_text='In one message.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(500)], verbose_name='most words')),
                ('opener', models.CharField(choices=[('random', 'A coin toss decides'), ('lead', 'The participant (in a scenario, the lead)'), ('partner', 'Their partner')], default='random', help_text='Who sends the first message.', max_length=20)),
                ('use_personas', models.BooleanField(default=True, help_text='Give each side a character to play.')),
                ('refuse_copying', models.BooleanField(default=False, help_text="Ask for other words when a message repeats a line of its writer's persona.", verbose_name='refuse copied persona lines')),
                ('block_paste', models.BooleanField(default=False, help_text='This also hinders some assistive tools. Pasting is counted either way.', verbose_name='block pasting')),
                ('normalise', models.BooleanField(default=True, help_text="Show every partner's messages with the same capitals and spacing, as in the paper.", verbose_name='normalise text')),
                ('trim_replies', models.BooleanField(default=True, help_text="Drop the sentences of a bot's reply that pass the word limit, which binds people too.")),
                ('pause_seconds', models.PositiveIntegerField(default=2, help_text='No reply, from a person or a bot, appears sooner than this plus its typing time.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(20)], verbose_name='reading pause (s)')),
                ('typing_speed', models.PositiveIntegerField(default=12, help_text="Sets a reply's typing time. 0 means none.", validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1000)], verbose_name='typing speed (characters/s)')),
                ('lobby_seconds', models.PositiveIntegerField(default=3, help_text='Everybody waits between this and twice this, so that a quick start does not reveal a bot.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(60)], verbose_name='shortest lobby wait (s)')),
                ('pairing_seconds', models.PositiveIntegerField(default=120, help_text='The longest that anybody waits for another participant.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(3600)], verbose_name='wait for a human partner (s)')),
                ('unpaired', models.CharField(choices=[('bot', 'Seat them with a bot'), ('exit', 'End their part, with pay')], default='bot', help_text='What happens after that wait.', max_length=20, verbose_name='when no partner comes')),
                ('instructions_seconds', models.PositiveIntegerField(default=360, help_text='After this the participant has timed out.', validators=[django.core.validators.MinValueValidator(5), django.core.validators.MaxValueValidator(86400)], verbose_name='time for the instructions (s)')),
                ('message_seconds', models.PositiveIntegerField(default=240, help_text='After this the conversation ends and its place is refilled.', validators=[django.core.validators.MinValueValidator(5), django.core.validators.MaxValueValidator(86400)], verbose_name='time per message (s)')),
                ('questionnaire_seconds', models.PositiveIntegerField(default=1200, help_text='For all of its questions together.', validators=[django.core.validators.MinValueValidator(5), django.core.validators.MaxValueValidator(86400)], verbose_name='time per questionnaire (s)')),
                ('members', models.ManyToManyField(blank=True, help_text='Who may see and change the study.', related_name='studies', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name_plural': 'studies',
            },
        ),
        migrations.AddField(
            model_name='scenario',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='scenarios', to='studies.study'),
        ),
        migrations.CreateModel(
            name='Question',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('questionnaire', models.CharField(choices=[('check', 'Comprehension check (two tries)'), ('before', 'Once, at the start'), ('rating', 'About each conversation'), ('after', 'Once, at the end')], default='rating', help_text='When it is asked.', max_length=20, verbose_name='asked')),
                ('order', models.PositiveIntegerField(default=0, help_text='Lower numbers come first.')),
                ('key', models.SlugField(help_text='Its name in data files.', max_length=100)),
                ('title', models.CharField(blank=True, help_text='Its heading in tables. Participants never see it.', max_length=100)),
                ('text', models.TextField(help_text='The wording that participants read.')),
                ('kind', models.CharField(choices=[('scale', 'Ordered options'), ('slider', 'Slider'), ('text', 'Free text'), ('persona', "Which persona was the partner's?")], default='scale', help_text='How it is answered.', max_length=20)),
                ('options', models.TextField(blank=True, help_text='One a line, from the lowest score up. For a slider, the labels of its two ends.')),
                ('low', models.IntegerField(default=1, help_text="The score of the first option, or a slider's left end.", verbose_name='lowest score')),
                ('high', models.IntegerField(blank=True, help_text='For sliders only.', null=True, verbose_name="slider's highest score")),
                ('best', models.IntegerField(blank=True, help_text='Leave empty if higher is better.', null=True, verbose_name='best score')),
                ('correct', models.IntegerField(blank=True, help_text='Makes it a comprehension or attention item, which stays out of the score tables.', null=True, verbose_name='correct score')),
                ('required', models.BooleanField(default=True, help_text='It must be answered.')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='questions', to='studies.study')),
            ],
            options={
                'ordering': ['order', 'pk'],
            },
        ),
        migrations.CreateModel(
            name='Persona',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField(help_text='One sentence a line, in the first person.', max_length=2000)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='personas', to='studies.study')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.AddField(
            model_name='participant',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='participants', to='studies.study'),
        ),
        migrations.CreateModel(
            name='Notice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notices', to='studies.study')),
            ],
        ),
        migrations.AddField(
            model_name='conversation',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='conversations', to='studies.study'),
        ),
        migrations.AddField(
            model_name='condition',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='conditions', to='studies.study'),
        ),
        migrations.AddField(
            model_name='participant',
            name='process',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to='studies.webprocess'),
        ),
        migrations.AddField(
            model_name='conversation',
            name='process',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to='studies.webprocess'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(fields=('conversation', 'sequence'), name='one_message_per_turn'),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(fields=('conversation', 'side'), name='one_seat_per_side'),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(condition=models.Q(('occupied', True)), fields=('participant',), name='one_seat_at_a_time'),
        ),
        migrations.AddConstraint(
            model_name='rating',
            constraint=models.UniqueConstraint(condition=models.Q(('message', None)), fields=('sheet', 'question'), name='one_rating_per_question'),
        ),
        migrations.AddConstraint(
            model_name='rating',
            constraint=models.UniqueConstraint(fields=('sheet', 'question', 'message'), name='one_rating_per_message'),
        ),
        migrations.AddConstraint(
            model_name='scenario',
            constraint=models.UniqueConstraint(fields=('study', 'name'), name='one_scenario_per_name'),
        ),
        migrations.AddConstraint(
            model_name='question',
            constraint=models.UniqueConstraint(fields=('study', 'key'), name='one_question_per_key'),
        ),
        migrations.AddConstraint(
            model_name='condition',
            constraint=models.UniqueConstraint(fields=('study', 'name'), name='one_condition_per_name'),
        ),
        migrations.AddIndex(
            model_name='participant',
            index=models.Index(fields=['stage', 'study'], name='studies_par_stage_dcdaaf_idx'),
        ),
        migrations.AddIndex(
            model_name='participant',
            index=models.Index(fields=['due_at'], name='studies_par_due_at_131722_idx'),
        ),
        migrations.AddIndex(
            model_name='participant',
            index=models.Index(fields=['address', 'joined_at'], name='studies_par_address_89c204_idx'),
        ),
        migrations.AddIndex(
            model_name='participant',
            index=models.Index(fields=['worker_id'], name='studies_par_worker__67f78b_idx'),
        ),
        migrations.AddConstraint(
            model_name='participant',
            constraint=models.UniqueConstraint(fields=('study', 'number'), name='one_participant_per_number'),
        ),
        migrations.AddConstraint(
            model_name='participant',
            constraint=models.UniqueConstraint(condition=models.Q(('worker_id', ''), _negated=True), fields=('study', 'worker_id', 'submission_id'), name='one_participant_per_submission'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['due_at'], name='studies_con_due_at_05badd_idx'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('bot_to_reply', True)), fields=['id'], name='bot_to_reply'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['study', 'simulated', 'condition', 'state'], name='studies_con_study_i_18462e_idx'),
        ),
        migrations.AddConstraint(
            model_name='conversation',
            constraint=models.UniqueConstraint(condition=models.Q(('import_key', ''), _negated=True), fields=('study', 'import_key'), name='imported_once'),
        ),
    ]
