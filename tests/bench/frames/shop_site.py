"""A Django site in one file. At each SIGPROF, Python adds its own stack to the file STACK_DUMPS."""

import faulthandler
import os
import signal

import django
from django import forms, http, template, urls
from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="none", ALLOWED_HOSTS=["127.0.0.1"], MIDDLEWARE=[
        "django.middleware.common.CommonMiddleware", "django.middleware.gzip.GZipMiddleware"
    ], TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates"
    }])
django.setup()

PAGE = template.Template(
    """{% for item in items %}<li>{{ item.name|title }} {{ item.price|floatformat:2 }}
    {% if item.price > 20 %}{{ item.name|slugify }}{% endif %}{% endfor %}{{ form }}""")


class Order(forms.Form):  # type: ignore[misc]
    name = forms.CharField(max_length=40)
    email = forms.EmailField()
    count = forms.IntegerField(min_value=1)


def orders(request: http.HttpRequest) -> http.HttpResponse:
    form = Order(request.GET)
    items = [{"name": f"item number {number}", "price": number * 1.1} for number in range(40)]
    return http.HttpResponse(PAGE.render(template.Context({"items": items, "form": form})))


urlpatterns = [urls.path("orders", orders)]
application = get_wsgi_application()
faulthandler.register(signal.SIGPROF, os.open(os.environ["STACK_DUMPS"], os.O_WRONLY),
                      all_threads=False)
