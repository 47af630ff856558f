<?php
// Serves a request as a site without caches does: Twig compiles a template, and renders it.
require '/usr/share/php/Twig/autoload.php';

function catalogue($size) {
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader([
        'base' => '<h1>{% block title %}{% endblock %}</h1>{% block body %}{% endblock %}',
        'list' => '{% extends "base" %}{% block title %}served{% endblock %}{% block body %}' .
            '{% for item in items|sort((a, b) => a.price <=> b.price) %}<li>{{ item|json_encode }}{% endfor %}{% endblock %}',
    ]));
    $items = array_map(fn($number) => ['name' => "item $number", 'price' => $number * 7919 % 101], range(1, $size));
    return $twig->render('list', ['items' => $items]);
}

echo catalogue(200);
