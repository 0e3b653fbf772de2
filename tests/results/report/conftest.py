import pytest
from results.report.browser import Browser
from support import program


@pytest.fixture(scope="package")
def browser():
    browser = Browser(program("chromium"), program("chromedriver"))
    yield browser
    browser.driver.quit()
